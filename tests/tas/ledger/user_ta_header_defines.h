/* SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef USER_TA_HEADER_DEFINES_H
#define USER_TA_HEADER_DEFINES_H

#define TA_UUID { 0x91c3d5a8, 0x4e27, 0x4b06, \
		  { 0x8f, 0x1d, 0x7a, 0x52, 0xe0, 0xb9, 0xc3, 0x64 } }

#define TA_FLAGS	0
#define TA_STACK_SIZE	(4 * 1024)
#define TA_DATA_SIZE	(128 * 1024)

#endif /*USER_TA_HEADER_DEFINES_H*/
