/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* The hypervisor's interface. A host test keeps it in step with lull-abi. */
#ifndef LULL_ABI_H
#define LULL_ABI_H

#define LULL_ABI_VERSION	3

#define LULL_UID_0		0x6c6c756c
#define LULL_UID_1		0x4a8e41d7
#define LULL_UID_2		0x93b15c02
#define LULL_UID_3		0xe7f468ad

#define LULL_FN_UID		0x8600ff01
#define LULL_FN_VERSION		0xc6000000
#define LULL_FN_CALL		0xc6000001
#define LULL_FN_RESUME		0xc6000002
#define LULL_FN_FORWARD		0xc6000003
#define LULL_FN_RESTART		0xc6000004
#define LULL_FN_DESCRIBE	0xc6000005
#define LULL_FN_READ_LOG	0xc6000006
#define LULL_FN_COUNT_EXITS	0xc6000007
#define LULL_FN_INTERRUPT	0xc6000008
#define LULL_FN_RUN		0xc6000009
#define LULL_FN_NOTIFY		0xc600000a
#define LULL_FN_LEND		0xc600000b
#define LULL_FN_DECLINE		0xc600000c
#define LULL_FN_START_DMA	0xc6000104

#define LULL_DONE		0
#define LULL_PREEMPTED		1
#define LULL_NEEDS_SERVICE	2
#define LULL_UNFINISHED		3
#define LULL_IDLE		4
#define LULL_LOAN		5
#define LULL_NEEDS_LINUX	6
#define LULL_NOT_SUPPORTED	(-1)
#define LULL_INVALID_ARGUMENT	(-2)
#define LULL_DENIED		(-3)
#define LULL_BUSY		(-4)
#define LULL_STOPPED		(-5)
#define LULL_TOO_LARGE		(-6)
#define LULL_NOTHING_TO_DO	(-7)

#define LULL_PAL_RESERVE	(1 << 20)

#define LULL_WINDOW_SIZE	(2 << 20)
#define LULL_REPLY_OFFSET	(1 << 20)
#define LULL_LOGIN_OFFSET	0x1ffff8
#define LULL_MAX_ERRAND		(512 << 10)
#define LULL_LOG_CHUNK		32
#define LULL_MAX_TEE_DEVICES	8

#define LULL_TPM_COMMAND	0
#define LULL_TPM_MAX_COMMAND	4096

#endif /* LULL_ABI_H */
