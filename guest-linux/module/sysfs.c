// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* /sys/class/lull/NAME: what a user may know about a TEE. */

#include <linux/device.h>

#include "driver.h"

static const char *lull_kind_name(u32 kind)
{
	static const char *const names[] = {
		[LULL_KIND_NATIVE] = "native",
		[LULL_KIND_OPTEE] = "optee",
		[LULL_KIND_LINUX] = "linux",
	};

	return names[kind];
}

static const char *lull_state_name(u32 state)
{
	static const char *const names[] = {
		[LULL_STATE_READY] = "ready",
		[LULL_STATE_RUNNING] = "running",
		[LULL_STATE_FAULTED] = "faulted",
		[LULL_STATE_RESTARTING] = "restarting",
	};

	return state < ARRAY_SIZE(names) ? names[state] : "unknown";
}

static const char *lull_role_name(const struct lull_vm *tee)
{
	if (tee->is_vault)
		return "vault";
	if (tee->is_tpm)
		return "tpm";

	return tee->is_slot ? "pal-slot" : "ordinary";
}

/* What the device tree says. Reading it causes no exit. */
#define LULL_FIXED_ATTR(name, format, value)				\
static ssize_t name##_show(struct device *dev,				\
			   struct device_attribute *attr, char *buf)	\
{									\
	const struct lull_vm *tee = dev_get_drvdata(dev);		\
									\
	return sysfs_emit(buf, format "\n", value);			\
}									\
static DEVICE_ATTR_RO(name)

/* What only the hypervisor knows. */
#define LULL_LIVE_ATTR(name, format, value)				\
static ssize_t name##_show(struct device *dev,				\
			   struct device_attribute *attr, char *buf)	\
{									\
	struct lull_info info;						\
									\
	return lull_describe(dev_get_drvdata(dev), &info) ?:		\
	       sysfs_emit(buf, format "\n", value);			\
}									\
static DEVICE_ATTR_RO(name)

LULL_FIXED_ATTR(id, "%u", tee->id);
LULL_FIXED_ATTR(kind, "%s", lull_kind_name(tee->kind));
LULL_FIXED_ATTR(role, "%s", lull_role_name(tee));
LULL_FIXED_ATTR(memory, "%llu", tee->memory);
LULL_LIVE_ATTR(state, "%s", lull_state_name(info.state));
LULL_LIVE_ATTR(generation, "%llu", info.generation);
LULL_LIVE_ATTR(calls, "%llu", info.calls);

static ssize_t owner_show(struct device *dev, struct device_attribute *attr,
			  char *buf)
{
	return lull_show_owner(dev_get_drvdata(dev), buf);
}
static DEVICE_ATTR_ADMIN_RO(owner);

static umode_t lull_is_visible(struct kobject *kobj, struct attribute *attr,
			       int index)
{
	const struct lull_vm *tee = dev_get_drvdata(kobj_to_dev(kobj));

	return attr != &dev_attr_owner.attr || tee->is_slot ? attr->mode : 0;
}

static struct attribute *lull_tee_attrs[] = {
	&dev_attr_id.attr,
	&dev_attr_kind.attr,
	&dev_attr_role.attr,
	&dev_attr_memory.attr,
	&dev_attr_state.attr,
	&dev_attr_generation.attr,
	&dev_attr_calls.attr,
	&dev_attr_owner.attr,
	NULL
};

static const struct attribute_group lull_tee_group = {
	.attrs = lull_tee_attrs,
	.is_visible = lull_is_visible,
};

const struct attribute_group *lull_tee_groups[] = { &lull_tee_group, NULL };
