// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The whole module, as one unit. Most of a compiler's time goes into the
 * kernel's headers, and DKMS compiles on the device at each new kernel.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "buffer.c"
#include "call.c"
#include "channel.c"
#include "guest.c"
#include "hypercall.c"
#include "interrupt.c"
#include "ioctl.c"
#include "isolated.c"
#include "loan.c"
#include "lock.c"
#include "main.c"
#include "pal.c"
#include "park.c"
#include "run.c"
#include "storage.c"
#include "supplicant.c"
#include "sysfs.c"
#include "tpm.c"
#include "tryboot.c"
#include "view.c"
