// SPDX-License-Identifier: MIT OR Apache-2.0
/*
 * Uses PALs through the C header, well and badly.
 *
 *   pal-user call FILE REQUEST            as an unprivileged user
 *   pal-user ranges FILE ADDRESS          ADDRESS is physical, and not Linux's
 *   pal-user race FILE REQUEST WINDOW     WINDOW is the first slot's
 */

#include <lull_pal.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define NOBODY 65534
#define PAGE 4096

static char image[1 << 20];
static size_t length;

static void report(const char *what, int pal)
{
	printf("%s: %s\n", what, pal < 0 ? strerror(errno) : "registered");
	if (pal >= 0)
		lull_pal_unregister(pal);
}

static int call(int pal, const char *request)
{
	char reply[PAGE];
	ssize_t count = -1;

	if (pal >= 0)
		count = lull_pal_call(pal, request, strlen(request), reply,
				      sizeof(reply), NULL);
	if (count < 0)
		perror("pal-user");
	else
		printf("%.*s\n", (int)count, reply);
	fflush(stdout);

	return count < 0;
}

static void *map_physical(const char *address, size_t size)
{
	void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
			   open("/dev/mem", O_RDWR), strtoull(address, NULL, 0));

	if (start == MAP_FAILED) {
		perror("/dev/mem");
		exit(1);
	}

	return start;
}

static int try_ranges(const char *protected)
{
	char *pages = mmap(NULL, 2 * PAGE, PROT_READ,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	munmap(pages + PAGE, PAGE);
	report("partly unmapped", lull_pal_register(pages, 2 * PAGE));
	report("wrapping", lull_pal_register((void *)-PAGE, 2 * PAGE));
	report("endless", lull_pal_register(image, SIZE_MAX));
	report("kernel", lull_pal_register((void *)0xffff800080000000, PAGE));
	report("protected", lull_pal_register(map_physical(protected, PAGE), PAGE));
	report("too large", lull_pal_register(image, 64 << 20));
	report("empty", lull_pal_register(image, 0));
	report("ELF", lull_pal_register("\177ELF and more", 13));
	report("good", lull_pal_register(image, length));

	return 0;
}

/* Changes the image's last word, in this program and on its way to the slot. */
static void *meddle(void *window)
{
	volatile uint64_t *source = (uint64_t *)(image + length) - 1;
	volatile uint64_t *passing = (uint64_t *)((char *)window + length) - 1;

	for (;;)
		*passing = ++*source;

	return NULL;
}

static int race(const char *request, const char *window)
{
	pthread_t meddler;
	int pal;

	pthread_create(&meddler, NULL, meddle, map_physical(window, length));
	while (!((volatile uint64_t *)(image + length))[-1])
		;
	pal = lull_pal_register(image, length);

	return call(pal, request) || pause();
}

int main(int count, char **arguments)
{
	FILE *file = count > 3 ? fopen(arguments[2], "rb") : NULL;

	if (!file)
		return 2;

	length = fread(image, 1, sizeof(image), file);
	if (!strcmp(arguments[1], "ranges"))
		return try_ranges(arguments[3]);
	if (!strcmp(arguments[1], "race"))
		return race(arguments[3], arguments[4]);

	return setuid(NOBODY) ||
	       call(lull_pal_register(image, length), arguments[3]);
}
