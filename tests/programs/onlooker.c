// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Usage: onlooker TEE COMMAND    keeps a view of an echoing TEE while COMMAND calls that TEE too
 *
 * Prints what it finds. COMMAND's messages must hold the word "classified".
 */

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <lull.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define HALF LULL_MAX_MESSAGE

static char *request, *reply;
static int view;

static void call(size_t length)
{
	struct lull_call call = { .request_length = length, .reply_capacity = HALF };

	if (ioctl(view, LULL_IOC_CALL, &call) || call.reply_length != length)
		err(1, "call");
}

static void look(const char *when)
{
	int has_seen = memmem(request, HALF, "classified", 10) || memmem(reply, HALF, "classified", 10);

	printf("%s: %s, %s\n", when, has_seen ? "LEAKED" : "nothing foreign",
	       memcmp(request, reply, HALF / 2) ? "CHANGED" : "its own reply");
}

/* Enough to earn the window, in calls that leave the second half of each message alone. */
static void call_a_lot(void)
{
	for (int round = 0; round < 8; round++) {
		memset(request, 'a' + round, HALF / 2);
		call(HALF / 2);
	}
}

int main(int count, char **arguments)
{
	view = count == 3 ? ioctl(open(arguments[1], O_RDWR), LULL_IOC_VIEW) : -1;
	if (view < 0)
		err(1, "view");
	request = mmap(NULL, HALF, PROT_READ | PROT_WRITE, MAP_SHARED, view, 0);
	reply = mmap(NULL, HALF, PROT_READ, MAP_SHARED, view, HALF);
	if (request == MAP_FAILED || reply == MAP_FAILED)
		err(1, "mmap");

	call_a_lot();
	look("alone");
	if (system(arguments[2]))
		errx(1, "the command failed");
	look("after another's call");
	call_a_lot();
	look("with the window again");

	if (!mprotect(reply, HALF, PROT_READ | PROT_WRITE) ||
	    mmap(NULL, 2 * HALF, PROT_WRITE, MAP_SHARED, view, 0) != MAP_FAILED)
		puts("it can write who is calling");
	return 0;
}
