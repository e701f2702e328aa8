/* SPDX-License-Identifier: MIT OR Apache-2.0 */

#ifndef USER_TA_HEADER_DEFINES_H
#define USER_TA_HEADER_DEFINES_H

#define TA_UUID { 0x4c0a7e31, 0x96d2, 0x4b58, \
		  { 0xa3, 0xf7, 0x0e, 0x5d, 0x8c, 0x21, 0xb9, 0x47 } }
#define TA_FLAGS	0
#define TA_STACK_SIZE	(4 * 1024)
#define TA_DATA_SIZE	(16 * 1024)

#endif /*USER_TA_HEADER_DEFINES_H*/
