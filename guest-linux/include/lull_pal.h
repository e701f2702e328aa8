/* SPDX-License-Identifier: MIT OR Apache-2.0 */
/*
 * PALs from C. Compile with -I for this folder and for guest-linux/module/uapi.
 * A failure returns -1 and sets errno; docs/guides/pals.md lists the values.
 */
#ifndef LULL_PAL_H
#define LULL_PAL_H

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/types.h>
#include <unistd.h>

#include <lull.h>

/* Scrubs the PAL and frees its slot. The end of the process does the same. */
static inline int lull_pal_unregister(int pal)
{
	return close(pal);
}

/* Starts the flat image that `cargo xtask pal` wrote, and returns its handle. */
static inline int lull_pal_register(const void *image, size_t length)
{
	int pal = open("/dev/lull-pal", O_RDWR | O_CLOEXEC);
	struct lull_pal request;
	int cause;

	memset(&request, 0, sizeof(request));
	request.image = (uintptr_t)image;
	request.length = length;
	if (pal < 0 || !ioctl(pal, LULL_IOC_REGISTER, &request))
		return pal;

	cause = errno;
	lull_pal_unregister(pal);
	errno = cause;
	return -1;
}

/*
 * Returns the length of the reply. With EREMOTEIO the PAL has refused: then
 * `outcome`, unless it is NULL, has its code and the length of its message.
 */
static inline ssize_t lull_pal_call(int pal, const void *request, size_t length,
				    void *reply, size_t capacity,
				    struct lull_call *outcome)
{
	struct lull_call call;
	int failed;

	memset(&call, 0, sizeof(call));
	call.request = (uintptr_t)request;
	call.request_length = length;
	call.reply = (uintptr_t)reply;
	call.reply_capacity = capacity;
	failed = ioctl(pal, LULL_IOC_CALL, &call);
	if (outcome)
		*outcome = call;

	return failed ? -1 : (ssize_t)call.reply_length;
}

#endif /* LULL_PAL_H */
