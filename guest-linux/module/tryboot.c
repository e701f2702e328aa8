// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * /sys/module/lull/parameters/tryboot. After a 1 is written there, a Raspberry
 * Pi's firmware reads tryboot.txt in place of config.txt, at the next reset
 * alone. A stock kernel has no other way to ask for that.
 */

#include <linux/moduleparam.h>
#include <linux/of.h>
#include <soc/bcm2835/raspberrypi-firmware.h>

#include "driver.h"

#if IS_BUILTIN(CONFIG_RASPBERRYPI_FIRMWARE)

#define LULL_PI_SET_REBOOT_FLAGS 0x00038064

static int lull_set_tryboot(const char *text, const struct kernel_param *param)
{
	struct rpi_firmware *firmware;
	struct device_node *node;
	__le32 flags;
	bool is_due;
	int err;

	if (kstrtobool(text, &is_due))
		return -EINVAL;

	node = of_find_compatible_node(NULL, NULL, "raspberrypi,bcm2835-firmware");
	if (!node)
		return -ENODEV;

	firmware = rpi_firmware_get(node);
	of_node_put(node);
	if (!firmware)
		return -ENODEV;

	flags = cpu_to_le32(is_due);
	err = rpi_firmware_property(firmware, LULL_PI_SET_REBOOT_FLAGS, &flags,
				    sizeof(flags));
	rpi_firmware_put(firmware);
	return err;
}

static const struct kernel_param_ops lull_tryboot_ops = {
	.set = lull_set_tryboot,
};
module_param_cb(tryboot, &lull_tryboot_ops, NULL, 0200);

#endif
