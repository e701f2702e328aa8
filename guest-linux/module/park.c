// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Has a stock driver let go of a PCI function, and take it up again.
 *
 * To a driver a loan looks like hibernation, in which another kernel uses the
 * device. So the files that programs have open stay good.
 */

#include <linux/io.h>
#include <linux/pci.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "driver.h"

#ifdef CONFIG_PCI

#define LULL_MAX_PICTURE SZ_64M

/* A function that is lent reads as absent. */
bool lull_is_reachable(const struct lull_function *function)
{
	struct pci_bus *bus = pci_find_next_bus(NULL);
	u32 identity;

	return bus &&
	       !pci_bus_read_config_dword(bus, function->devfn, PCI_VENDOR_ID,
					  &identity) &&
	       !PCI_POSSIBLE_ERROR(identity);
}

/* For an input device, this lets go of the keys that are held down. */
static int lull_freeze_child(struct device *dev, void *unused)
{
	device_for_each_child(dev, NULL, lull_freeze_child);
	if (dev->type && dev->type->pm && dev->type->pm->freeze)
		dev->type->pm->freeze(dev);
	return 0;
}

static int lull_restore_child(struct device *dev, void *unused)
{
	if (dev->type && dev->type->pm && dev->type->pm->restore)
		dev->type->pm->restore(dev);
	return device_for_each_child(dev, NULL, lull_restore_child);
}

/* The borrower wipes a display's memory, and no driver keeps a copy of it. */
static void lull_copy_picture(struct lull_function *function, bool is_saving)
{
	struct pci_dev *pdev = function->parked;
	size_t size = pci_resource_len(pdev, 0);
	void __iomem *memory;

	if (pdev->class >> 16 != PCI_BASE_CLASS_DISPLAY ||
	    !(pci_resource_flags(pdev, 0) & IORESOURCE_PREFETCH) ||
	    size > LULL_MAX_PICTURE)
		return;

	memory = pci_iomap_wc(pdev, 0, 0);
	if (!memory)
		return;

	if (is_saving)
		function->picture = vmalloc(size);
	if (function->picture && is_saving)
		memcpy_fromio(function->picture, memory, size);
	else if (function->picture)
		memcpy_toio(memory, function->picture, size);
	pci_iounmap(pdev, memory);
}

void lull_park_function(struct lull_function *function)
{
	struct pci_bus *bus = pci_find_next_bus(NULL);
	struct pci_dev *pdev = bus ? pci_get_slot(bus, function->devfn) : NULL;
	const struct device_driver *driver;
	int err = 0;

	function->parked = pdev;
	if (!pdev)
		return;

	device_lock(&pdev->dev);
	driver = pdev->dev.driver;
	if (driver && driver->pm && driver->pm->freeze && driver->pm->restore) {
		err = driver->pm->freeze(&pdev->dev);
		function->driver = err ? NULL : driver;
	}
	if (function->driver) {
		device_for_each_child(&pdev->dev, NULL, lull_freeze_child);
		lull_copy_picture(function, true);
	} else if (driver) {
		pci_warn(pdev, "is lent while %s still uses it (%d)\n",
			 driver->name, err);
	}
	device_unlock(&pdev->dev);
}

void lull_unpark_function(struct lull_function *function)
{
	struct pci_dev *pdev = function->parked;
	int err;

	/* It was out when Linux listed the bus. */
	if (!pdev) {
		pci_lock_rescan_remove();
		pci_rescan_bus(pci_find_next_bus(NULL));
		pci_unlock_rescan_remove();
		return;
	}

	device_lock(&pdev->dev);
	if (function->driver && function->driver == pdev->dev.driver) {
		lull_copy_picture(function, false);
		err = function->driver->pm->restore(&pdev->dev);
		if (err)
			pci_err(pdev, "does not work after its loan (%d)\n", err);
		device_for_each_child(&pdev->dev, NULL, lull_restore_child);
	}
	device_unlock(&pdev->dev);

	vfree(function->picture);
	pci_dev_put(pdev);
	*function = (struct lull_function){ .devfn = function->devfn };
}

#else

/* A kernel without PCI has no use for the devices, and so never misses them. */
bool lull_is_reachable(const struct lull_function *function)
{
	return true;
}

void lull_park_function(struct lull_function *function)
{
}

void lull_unpark_function(struct lull_function *function)
{
}

#endif
