// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Finds Lull's TEEs in the device tree and gives each a device.
 *
 * The TEEs are fixed at boot, so nothing here can be unbound: it all lives as
 * long as the module, which every open file pins.
 */

#include <linux/device.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/of.h>
#include <linux/of_address.h>
#include <linux/slab.h>

#include "driver.h"

static struct lull_vm lull_vms[LULL_MAX_TEES + 1] = {
	[LULL_LINUX] = { .name = "control" },
};
static unsigned int lull_tee_count;
static int lull_major;
static bool lull_is_guest;

struct lull_vm *lull_find_vm(unsigned long id)
{
	if (id > lull_tee_count)
		return NULL;

	return &lull_vms[array_index_nospec(id, ARRAY_SIZE(lull_vms))];
}

static int __init lull_map_window(struct lull_vm *tee, struct device_node *node)
{
	struct resource window;

	if (tee->kind != LULL_KIND_NATIVE || !of_property_present(node, "reg"))
		return 0;

	if (of_address_to_resource(node, 0, &window) ||
	    resource_size(&window) < LULL_WINDOW_SIZE)
		return -EINVAL;

	tee->window_address = window.start;
	tee->window = memremap(window.start, LULL_WINDOW_SIZE, MEMREMAP_WB);
	return tee->window ? 0 : -ENOMEM;
}

static int __init lull_read_tee(struct device_node *node)
{
	const char *label, *kind;
	struct lull_vm *tee;
	u32 id;

	if (of_property_read_u32(node, "lull,id", &id))
		return -EINVAL;

	/* A name shows that the number is taken, by Linux or by another node. */
	tee = lull_find_vm(id);
	if (!tee || tee->name[0])
		return -EINVAL;

	if (of_property_read_string(node, "label", &label) ||
	    of_property_read_string(node, "lull,kind", &kind) ||
	    of_property_read_u64(node, "lull,memory-size", &tee->memory) ||
	    strscpy(tee->name, label, sizeof(tee->name)) <= 0)
		return -EINVAL;

	if (!strcmp(kind, "native"))
		tee->kind = LULL_KIND_NATIVE;
	else if (!strcmp(kind, "optee"))
		tee->kind = LULL_KIND_OPTEE;
	else if (!strcmp(kind, "linux"))
		tee->kind = LULL_KIND_LINUX;
	else
		return -EINVAL;

	of_property_read_u32(node, "lull,cores", &tee->cores);
	tee->is_slot = of_property_present(node, "lull,pal-slot");
	tee->is_vault = of_property_present(node, "lull,vault");
	tee->is_tpm = of_property_present(node, "lull,tpm");
	tee->is_watcher = of_property_present(node, "lull,watcher");
	tee->tenant = tee->is_slot ? tee : NULL;
	tee->id = id;
	tee->unfinished = true;
	mutex_init(&tee->view_lock);
	spin_lock_init(&tee->lock);
	INIT_LIST_HEAD(&tee->queue);

	return lull_map_window(tee, node) ?: lull_open_loan(tee, node);
}

static int __init lull_read_tees(struct device_node *hypervisor)
{
	unsigned int found = 0;
	int err;

	for_each_child_of_node_scoped(hypervisor, node) {
		if (!of_node_name_prefix(node, "tee-"))
			continue;

		err = lull_read_tee(node);
		if (err) {
			pr_err("cannot use %pOF: %pe\n", node, ERR_PTR(err));
			return err;
		}
		found++;
	}

	if (found != lull_tee_count) {
		pr_err("the hypervisor has %u TEEs, but the device tree has %u\n",
		       lull_tee_count, found);
		return -EINVAL;
	}

	return 0;
}

/* A handler may call any service, so this waits until all TEEs are known. */
static int __init lull_request_interrupts(struct device_node *hypervisor)
{
	int err;
	u32 id;

	for_each_child_of_node_scoped(hypervisor, node) {
		if (!of_node_name_prefix(node, "tee-") ||
		    of_property_read_u32(node, "lull,id", &id))
			continue;

		err = lull_request_lines(&lull_vms[id], node);
		if (err) {
			pr_err("cannot take the interrupts of %pOF: %pe\n", node,
			       ERR_PTR(err));
			return err;
		}
	}

	return 0;
}

/* A borrower holds its devices from boot until it has started. */
static void __init lull_recall_loans(void)
{
	unsigned int id;

	for (id = 0; id <= lull_tee_count; id++)
		if (lull_vms[id].loan)
			lull_recall(&lull_vms[id]);
}

static void lull_release_tees(void)
{
	unsigned int id;

	for (id = 0; id <= lull_tee_count; id++)
		lull_free_lines(&lull_vms[id]);

	/* Until now an interrupt's handler could have called a borrower. */
	for (id = 0; id <= lull_tee_count; id++)
		lull_close_loan(&lull_vms[id]);

	for (id = 0; id <= lull_tee_count; id++)
		if (lull_vms[id].window)
			memunmap(lull_vms[id].window);
}

static char *lull_devnode(const struct device *dev, umode_t *mode)
{
	if (mode)
		*mode = 0600;

	return kasprintf(GFP_KERNEL, "lull/%s", dev_name(dev));
}

static const struct class lull_class = {
	.name = "lull",
	.devnode = lull_devnode,
};

static int __init lull_create_devices(void)
{
	unsigned int id;

	for (id = 0; id <= lull_tee_count; id++) {
		struct lull_vm *vm = &lull_vms[id];
		struct device *device;

		device = device_create_with_groups(&lull_class, NULL,
				MKDEV(lull_major, id), vm,
				id == LULL_LINUX ? NULL : lull_tee_groups,
				"%s", vm->name);
		if (IS_ERR(device)) {
			pr_err("cannot create /dev/lull/%s: %pe\n", vm->name,
			       device);
			return PTR_ERR(device);
		}
		vm->device = device;
	}

	return 0;
}

static void lull_remove_devices(void)
{
	unsigned int id;

	for (id = 0; id <= lull_tee_count; id++)
		if (lull_vms[id].device)
			device_unregister(lull_vms[id].device);
}

static const struct of_device_id lull_of_match[] = {
	{ .compatible = "lull,hypervisor" },
	{ .compatible = "lull,channel" },
	{ }
};
MODULE_DEVICE_TABLE(of, lull_of_match);

static int __init lull_init(void)
{
	struct device_node *hypervisor;
	int err;

	/* Without a hypervisor, HVC may be an undefined instruction. */
	hypervisor = of_find_matching_node(NULL, lull_of_match);
	if (!hypervisor)
		return -ENODEV;

	lull_is_guest = of_device_is_compatible(hypervisor, "lull,channel");
	if (lull_is_guest) {
		err = lull_guest_init(hypervisor);
		of_node_put(hypervisor);
		return err;
	}

	err = lull_identify(&lull_tee_count) ?: lull_read_tees(hypervisor) ?:
	      lull_request_interrupts(hypervisor);
	of_node_put(hypervisor);
	if (err)
		goto release_tees;

	err = class_register(&lull_class);
	if (err)
		goto release_tees;

	lull_major = register_chrdev(0, "lull", &lull_fops);
	if (lull_major < 0) {
		err = lull_major;
		goto unregister_class;
	}

	err = lull_create_devices() ?: lull_pal_init();
	if (err)
		goto remove_devices;

	err = lull_storage_init();
	if (err)
		goto remove_pal_device;

	lull_recall_loans();
	lull_tpm_init();
	return 0;

remove_pal_device:
	lull_pal_exit();
remove_devices:
	lull_remove_devices();
	unregister_chrdev(lull_major, "lull");
unregister_class:
	class_unregister(&lull_class);
release_tees:
	lull_release_tees();
	return err;
}
module_init(lull_init);

static void __exit lull_exit(void)
{
	if (lull_is_guest) {
		lull_guest_exit();
		return;
	}

	lull_tpm_exit();
	lull_pal_exit();
	lull_remove_devices();
	unregister_chrdev(lull_major, "lull");
	class_unregister(&lull_class);
	lull_release_tees();
	lull_storage_exit();
}
module_exit(lull_exit);

MODULE_DESCRIPTION("Calls to the TEEs of the Lull hypervisor");
MODULE_LICENSE("Dual MIT/GPL");
