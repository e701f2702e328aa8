/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* What the parts of the module share. */
#ifndef LULL_DRIVER_H
#define LULL_DRIVER_H

#include <linux/arm-smccc.h>
#include <linux/device.h>
#include <linux/fs.h>
#include <linux/interrupt.h>
#include <linux/list.h>
#include <linux/mutex.h>
#include <linux/of.h>
#include <linux/poll.h>
#include <linux/sched.h>
#include <linux/spinlock.h>
#include <linux/sysfs.h>
#include <linux/wait.h>

#include "abi.h"
#include "uapi/lull.h"

/* Before Linux 6.10 it lacks this, and zeroes every variable if it is set up to. */
#ifndef __uninitialized
#define __uninitialized
#endif

/* Linux's number. Its device is /dev/lull/control. */
#define LULL_LINUX 0

/* Whether a caller is using the TEEs that it holds. See lock.c. */
enum lull_presence {
	LULL_PRESENT,
	LULL_AWAY,
	LULL_DISPLACED,
};

/**
 * struct lull_caller - a thread inside a call or a restart
 * @task: the thread
 * @link: its place in the queue of the TEE that it waits for
 * @presence: an enum lull_presence
 * @seen: while it is away, when it last ran, in jiffies
 * @restarter: it is here to restart a TEE, so other restarts leave it alone
 * @cancelled: a TEE that it holds or waits for is about to be restarted
 * @pinned: it is never away, since a TEE that it holds has borrowed devices
 * @displaced: it has come back, and may have lost some of its TEEs
 * @answer: the end of its call, if another thread has run that
 * @view: the view that holds its messages, or NULL
 */
struct lull_caller {
	struct task_struct *task;
	struct list_head link;
	unsigned long seen;
	int presence;
	bool restarter;
	bool cancelled;
	bool pinned;
	bool displaced;
	struct lull_answer *answer;
	struct lull_view *view;
};

/**
 * struct lull_answer - the end of a call, kept for a caller that was away
 * @res: the hypervisor's result
 * @reply: a copy of the reply
 */
struct lull_answer {
	struct arm_smccc_res res;
	u8 reply[];
};

/**
 * struct lull_line - an interrupt of a device that a TEE owns
 * @tee: that TEE
 * @irq: Linux's number for it
 * @id: the GIC's number for it
 * @parked: bit 0 is set while it is disabled because the TEE has stopped
 */
struct lull_line {
	struct lull_vm *tee;
	unsigned int irq;
	u32 id;
	unsigned long parked;
};

/**
 * struct lull_channel - what the main Linux shares with an isolated one
 * @window: the physical address of their memory
 * @irq: the doorbell that the other side rings, or 0 if there is no channel
 * @rung: bit 0 is set, and @irq is disabled, from a ring until it is read
 * @readers: who waits for that
 */
struct lull_channel {
	phys_addr_t window;
	unsigned int irq;
	unsigned long rung;
	wait_queue_head_t readers;
};

/**
 * struct lull_function - a PCI function that a TEE borrows
 * @devfn: its place on the root bus
 * @parked: Linux's device, while it is parked
 * @driver: the driver that was told to let go of it, or NULL
 * @picture: a copy of a display's memory, or NULL
 */
struct lull_function {
	u32 devfn;
	struct pci_dev *parked;
	const struct device_driver *driver;
	void *picture;
};

/**
 * struct lull_vm - Linux or a TEE
 * @name: its label in the device tree
 * @id: its number in hypercalls, which is also its minor number
 * @kind: LULL_KIND_*
 * @memory: its private memory, in bytes
 * @window: the request and the reply, or NULL if Linux may not call it
 * @window_address: where that is in physical memory
 * @device: its entry in /sys/class/lull
 * @lines: the interrupts that are passed on to it
 * @line_count: how many of @lines are in use
 * @channel: for an isolated Linux, as are the next three
 * @cores: the cores that are its alone, as bits
 * @runner: the thread inside LULL_IOC_RUN
 * @kicked: something has changed since @runner last entered the VM
 * @is_slot: it runs PALs
 * @is_vault: it may use the disk
 * @is_tpm: it is Linux's TPM
 * @is_watcher: the hypervisor runs it by itself, to judge writes
 * @loan: the devices that it borrows, or NULL
 * @view_lock: keeps @viewer, and the pages that views show, from changing
 * @viewer: the view that shows @window, or NULL
 * @lock: guards @owner and @queue, and @awaited once its caller is away
 * @owner: the one caller that may run the TEE and use the fields after @queue
 * @queue: the callers that wait, oldest first
 * @awaited: the caller of Linux's whose request it is working on, if that waits
 * @calls: how many requests Linux has given it
 * @restarts: how often it has been restarted
 * @tenant: what a call must present: NULL for a TEE; for a slot the file whose
 *	PAL it runs, or else its own address
 * @unfinished: it may be starting, or inside a call that nobody waits for
 * @client: while it is held as a service, the TEE that it serves
 * @forward_again: it is ending older work, and has yet to see @client's request
 */
struct lull_vm {
	char name[LULL_NAME_SIZE];
	u32 id;
	u32 kind;
	u64 memory;
	void *window;
	phys_addr_t window_address;
	struct device *device;
	struct lull_line lines[LULL_MAX_TEE_DEVICES];
	unsigned int line_count;

	struct lull_channel channel;
	u32 cores;
	struct task_struct __rcu *runner;
	bool kicked;

	bool is_slot;
	bool is_vault;
	bool is_tpm;
	bool is_watcher;
	struct lull_loan *loan;

	struct mutex view_lock;
	struct lull_view *viewer;

	spinlock_t lock;
	struct lull_caller *owner;
	struct list_head queue;

	struct lull_caller *awaited;
	unsigned long calls;
	unsigned long restarts;
	const void *tenant;
	bool unfinished;
	struct lull_vm *client;
	bool forward_again;
};

/*
 * Returns the status, which is also in @res->a0. Not for LULL_FN_READ_LOG, whose
 * answer goes beyond x3.
 */
static inline long lull_hypercall(unsigned long function, unsigned long first,
				  unsigned long second,
				  struct arm_smccc_res *res)
{
	arm_smccc_1_1_hvc(function, first, second, res);
	return res->a0;
}

/* buffer.c */
int lull_reclaim_buffer(const struct lull_vm *optee, unsigned int fd);

/* call.c */
static __always_inline long lull_call(struct lull_vm *tee, const void *tenant,
				      struct lull_view *view,
				      struct lull_call __user *arg);
int lull_settle(struct lull_caller *caller, struct lull_vm *tee);
int lull_send_window(struct lull_caller *caller, struct lull_vm *tee,
		     unsigned long length, struct arm_smccc_res *res);
ssize_t lull_call_for_kernel(struct lull_vm *tee, void *message, size_t length,
			     size_t capacity, bool *is_refused);
int lull_interrupt(struct lull_vm *tee, u32 id);
int lull_restart_locked(struct lull_caller *caller, struct lull_vm *tee);
int lull_restart(struct lull_vm *tee);

/* channel.c */
int lull_open_channel(struct lull_vm *vm, struct device_node *node);
void lull_close_channel(struct lull_vm *vm);
ssize_t lull_channel_read(struct file *file, char __user *buffer, size_t size,
			  loff_t *position);
ssize_t lull_channel_write(struct file *file, const char __user *buffer,
			   size_t size, loff_t *position);
__poll_t lull_channel_poll(struct file *file, poll_table *table);
int lull_channel_mmap(struct file *file, struct vm_area_struct *area);

/* guest.c */
int lull_guest_init(struct device_node *node);
void lull_guest_exit(void);

/* hypercall.c */
int lull_errno(long status);
int lull_identify(unsigned int *tee_count);
int lull_describe(const struct lull_vm *tee, struct lull_info *info);
u64 lull_end_of_log(const struct lull_vm *vm);
int lull_read_log(const struct lull_vm *vm, const u64 *end,
		  struct lull_log *log);
int lull_count_exits(const struct lull_vm *vm, struct lull_exits *exits);

/* interrupt.c */
int lull_request_lines(struct lull_vm *tee, struct device_node *node);
void lull_free_lines(struct lull_vm *tee);
void lull_unpark_lines(struct lull_vm *tee);

/* ioctl.c */
extern const struct file_operations lull_fops;
int lull_ioctl_read_log(const struct lull_vm *vm, u64 start, const u64 *end,
			void __user *arg);

/* isolated.c */
void lull_kick(struct lull_vm *vm);
void lull_notice_stop(struct lull_vm *vm);
irqreturn_t lull_pass_to_isolated(int irq, void *data);
int lull_run_isolated(struct lull_vm *vm);

/* loan.c */
int lull_open_loan(struct lull_vm *tee, struct device_node *node);
void lull_close_loan(struct lull_vm *tee);
int lull_lock_borrower(struct lull_vm *tee, struct lull_caller *caller,
		       u64 wait_ms, bool for_pal);
int lull_lend(struct lull_vm *tee);
bool lull_has_devices(const struct lull_vm *tee);
void lull_take_back(struct lull_vm *tee);
void lull_loan_restarted(struct lull_vm *tee);
void lull_recall(struct lull_vm *tee);

/* lock.c */
int lull_must_give_up(const struct lull_caller *caller);
void lull_step_away(struct lull_caller *caller);
int lull_pause(struct lull_caller *caller);
int lull_lock_within(struct lull_vm *tee, struct lull_caller *caller,
		     u64 wait_ms);
bool lull_holds(struct lull_vm *tee, const struct lull_caller *caller);
void lull_unlock(struct lull_vm *tee, struct lull_caller *caller);

static inline int lull_lock(struct lull_vm *tee, struct lull_caller *caller)
{
	return lull_lock_within(tee, caller, 0);
}

/* These two do for a call what the above would, if nobody else wants @tee. */
static __always_inline bool lull_lock_if_free(struct lull_vm *tee,
					      struct lull_caller *caller)
{
	guard(spinlock)(&tee->lock);
	if (unlikely(tee->owner))
		return false;

	WRITE_ONCE(tee->owner, caller);
	return true;
}

static __always_inline bool lull_unlock_if_alone(struct lull_vm *tee,
						 const struct lull_caller *caller)
{
	guard(spinlock)(&tee->lock);
	if (unlikely(tee->owner != caller || tee->awaited || tee->loan ||
		     !list_empty(&tee->queue)))
		return false;

	WRITE_ONCE(tee->owner, NULL);
	return true;
}

/* main.c */
struct lull_vm *lull_find_vm(unsigned long id);

/* pal.c */
int lull_pal_init(void);
void lull_pal_exit(void);
int lull_evict(struct lull_vm *vm);
ssize_t lull_show_owner(const struct lull_vm *vm, char *buf);

/* park.c */
bool lull_is_reachable(const struct lull_function *function);
void lull_park_function(struct lull_function *function);
void lull_unpark_function(struct lull_function *function);

/* run.c */
int lull_run(struct lull_caller *caller, struct lull_vm *called,
	     unsigned long restarts, struct arm_smccc_res *res);
void lull_deliver(struct lull_vm *tee, const struct arm_smccc_res *res);

/* storage.c */
int lull_storage_init(void);
void lull_storage_exit(void);
bool lull_run_errand(struct lull_caller *caller, struct lull_vm *vault);

/* supplicant.c */
int lull_attend(unsigned int fd);

/* sysfs.c */
extern const struct attribute_group *lull_tee_groups[];

/* tpm.c */
void lull_tpm_init(void);
void lull_tpm_retry(void);
void lull_tpm_exit(void);

/* view.c */
int lull_open_view(struct lull_vm *tee);
void lull_hide_window(struct lull_vm *tee);
void lull_view_request(struct lull_view *view, size_t length);
void lull_view_reply(struct lull_view *view, const void *reply, size_t length);

/* Takes the window of a TEE that the caller holds from any view but @own. */
static __always_inline void lull_make_way(struct lull_vm *tee,
					  const struct lull_view *own)
{
	const struct lull_view *viewer = READ_ONCE(tee->viewer);

	if (unlikely(viewer) && viewer != own)
		lull_hide_window(tee);
}

/*
 * Lends @tee this core until its turn ends. An interrupt that ends it may well
 * preempt the caller too, which must by then be away.
 */
static __always_inline void lull_turn(struct lull_caller *caller,
				      unsigned long function,
				      struct lull_vm *tee,
				      unsigned long argument,
				      struct arm_smccc_res *res)
{
	lull_make_way(tee, caller->view);
	preempt_disable();
	if (unlikely(lull_hypercall(function, tee->id, argument, res) ==
		     LULL_PREEMPTED))
		lull_step_away(caller);
	preempt_enable();
}

/* Whether the TEE that gave @status is in the middle of its work. */
static inline bool lull_wants_more(long status)
{
	return status == LULL_PREEMPTED || status == LULL_NEEDS_SERVICE ||
	       status == LULL_LOAN || status == LULL_NEEDS_LINUX;
}

#endif /* LULL_DRIVER_H */
