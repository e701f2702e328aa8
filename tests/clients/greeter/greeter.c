// SPDX-License-Identifier: MIT OR Apache-2.0
/* Has the echo TEE say hello, with the header that the tool provides to a C client. */

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include <lull.h>

int main(void)
{
	char reply[8] = "";
	struct lull_call call = {
		.request = (uintptr_t)"hello",
		.request_length = 5,
		.reply = (uintptr_t)reply,
		.reply_capacity = sizeof(reply) - 1,
	};

	return ioctl(open("/dev/lull/echo", O_RDWR), LULL_IOC_CALL, &call) ||
	       puts(reply) < 0;
}
