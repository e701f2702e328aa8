/* SPDX-License-Identifier: (GPL-2.0-only WITH Linux-syscall-note) OR MIT */
/*
 * The ioctls of /dev/lull/NAME, /dev/lull/control and /dev/lull-pal.
 * See docs/reference/linux.md.
 *
 * These layouts and numbers never change. Zero a structure before filling it
 * in: later versions give meaning to the reserved fields.
 */
#ifndef _UAPI_LULL_H
#define _UAPI_LULL_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define LULL_MAX_TEES		32
#define LULL_MAX_MESSAGE	(1 << 20)
#define LULL_NAME_SIZE		32
#define LULL_LOG_SIZE		(16 << 10)

#define LULL_KIND_NATIVE	1
#define LULL_KIND_OPTEE		2
#define LULL_KIND_LINUX		3

#define LULL_STATE_READY	0
#define LULL_STATE_RUNNING	1
#define LULL_STATE_FAULTED	2
#define LULL_STATE_RESTARTING	3

#define LULL_EXIT_HVC		0
#define LULL_EXIT_SMC		1
#define LULL_EXIT_INTERRUPT	2
#define LULL_EXIT_ABORT		3
#define LULL_EXIT_REGISTER	4
#define LULL_EXIT_OTHER		5
#define LULL_EXIT_CAUSES	6

/* The TEE is native, and the manifest lets Linux call it. */
#define LULL_INFO_CALLABLE	(1 << 0)

/**
 * struct lull_call - one request and its reply
 * @request: in: the request's address
 * @request_length: in: at most LULL_MAX_MESSAGE
 * @reply: in: where to put the reply
 * @reply_capacity: in: the room there; LULL_MAX_MESSAGE is always enough
 * @reply_length: out: the reply's length
 * @generation: out: 1 at boot, and one more after each restart of the TEE
 * @error: out: 0, or the code with which the TEE refused the request
 * @flags: must be zero
 * @wait_ms: in: unless 0, fail with ETIMEDOUT if others keep the TEE so long
 * @reserved: must be zero
 *
 * The outputs are set on success, EREMOTEIO, EOVERFLOW and EPROTO.
 */
struct lull_call {
	__aligned_u64 request;
	__aligned_u64 request_length;
	__aligned_u64 reply;
	__aligned_u64 reply_capacity;
	__aligned_u64 reply_length;
	__aligned_u64 generation;
	__u32 error;
	__u32 flags;
	__aligned_u64 wait_ms;
	__aligned_u64 reserved[2];
};

/**
 * struct lull_info - a TEE's description; every field is an output
 * @name: ends with NUL
 * @id: its place in the manifest, from 1
 * @kind: LULL_KIND_*
 * @state: LULL_STATE_*
 * @flags: LULL_INFO_*
 * @memory: its private memory, in bytes
 * @generation: as in struct lull_call
 * @calls: how many calls it has been given
 * @reserved: reads as zero
 */
struct lull_info {
	char name[LULL_NAME_SIZE];
	__u32 id;
	__u32 kind;
	__u32 state;
	__u32 flags;
	__aligned_u64 memory;
	__aligned_u64 generation;
	__aligned_u64 calls;
	__aligned_u64 reserved[7];
};

/**
 * struct lull_list - every TEE's description
 * @entries: in: the address of an array of struct lull_info
 * @capacity: in: how many fit there
 * @count: out: how many TEEs exist, which may be more than were stored
 * @reserved: must be zero
 */
struct lull_list {
	__aligned_u64 entries;
	__u32 capacity;
	__u32 count;
	__aligned_u64 reserved[2];
};

/**
 * struct lull_log - an unbroken run of at most LULL_LOG_SIZE bytes of a log
 * @buffer: in: where to put them
 * @position: in: the first byte wanted, counted from boot; out: the first byte
 *	returned, which is later if the log has dropped some
 * @capacity: in: the room at @buffer
 * @length: out: how many bytes were stored; 0 at the end of the log
 * @reserved: must be zero
 */
struct lull_log {
	__aligned_u64 buffer;
	__aligned_u64 position;
	__u32 capacity;
	__u32 length;
	__aligned_u64 reserved[3];
};

/**
 * struct lull_exits - how often a VM has left for the hypervisor since boot
 * @count: out: indexed by LULL_EXIT_*; the rest read as zero
 */
struct lull_exits {
	__aligned_u64 count[16];
};

/**
 * struct lull_pal - the code that an open /dev/lull-pal is to run
 * @image: in: the address of a flat image
 * @length: in: its length
 * @limit: out, even on failure: the longest image that a slot takes
 * @slots: out, even on failure: how many PALs can be registered at once
 * @reserved: must be zero
 */
struct lull_pal {
	__aligned_u64 image;
	__aligned_u64 length;
	__aligned_u64 limit;
	__aligned_u64 slots;
	__aligned_u64 reserved[4];
};

#define LULL_IOC_MAGIC		0xB9

#define LULL_IOC_CALL		_IOWR(LULL_IOC_MAGIC, 0x40, struct lull_call)
#define LULL_IOC_DESCRIBE	_IOR(LULL_IOC_MAGIC, 0x41, struct lull_info)
#define LULL_IOC_LIST		_IOWR(LULL_IOC_MAGIC, 0x42, struct lull_list)
#define LULL_IOC_READ_LOG	_IOWR(LULL_IOC_MAGIC, 0x43, struct lull_log)
#define LULL_IOC_COUNT_EXITS	_IOR(LULL_IOC_MAGIC, 0x44, struct lull_exits)
#define LULL_IOC_RESTART	_IO(LULL_IOC_MAGIC, 0x45)
#define LULL_IOC_RUN		_IO(LULL_IOC_MAGIC, 0x46)
/* For /dev/lull-channel, inside an isolated Linux. */
#define LULL_IOC_START_DMA	_IO(LULL_IOC_MAGIC, 0x47)
/* For /dev/lull-pal, which then takes LULL_IOC_CALL and LULL_IOC_READ_LOG. */
#define LULL_IOC_REGISTER	_IOWR(LULL_IOC_MAGIC, 0x48, struct lull_pal)
/* For an OP-TEE. Takes the descriptor of a buffer that its supplicant has made. */
#define LULL_IOC_RECLAIM	_IO(LULL_IOC_MAGIC, 0x49)
/*
 * For an OP-TEE. Takes the descriptor of its /dev/teeprivN, and returns one
 * whose closing fails the requests that wait there.
 */
#define LULL_IOC_ATTEND		_IO(LULL_IOC_MAGIC, 0x4a)
/*
 * Returns the descriptor of a view: a request of LULL_MAX_MESSAGE bytes to map
 * for writing, and after it a reply to map for reading. It takes LULL_IOC_CALL,
 * with those two in place of @request and @reply.
 */
#define LULL_IOC_VIEW		_IO(LULL_IOC_MAGIC, 0x4b)

/* What LULL_IOC_RECLAIM returns, unless OP-TEE may be using the buffer. */
#define LULL_BUFFER_ABANDONED	0
#define LULL_BUFFER_UNCLAIMED	1

#endif /* _UAPI_LULL_H */
