// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * Passes the interrupts of a TEE's devices on to it.
 *
 * The GIC is Linux's, so Linux takes each one. The line stays masked while its
 * thread runs the TEE's handler.
 */

#include <linux/bitops.h>
#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/of_irq.h>

#include "driver.h"

static void lull_unpark(struct lull_line *line)
{
	if (test_and_clear_bit(0, &line->parked))
		enable_irq(line->irq);
}

/* Nothing can lower the line of a TEE that has stopped. */
static void lull_park(struct lull_line *line)
{
	struct lull_info info;

	disable_irq_nosync(line->irq);
	set_bit(0, &line->parked);
	/* A restart may have ended before it could see the bit. */
	smp_mb__after_atomic();
	if (!lull_describe(line->tee, &info) && info.state == LULL_STATE_READY)
		lull_unpark(line);
}

static irqreturn_t lull_pass_on(int irq, void *data)
{
	struct lull_line *line = data;

	/* At an interrupt thread's own priority, a TEE could starve Linux. */
	if (current->policy != SCHED_NORMAL)
		sched_set_normal(current, 0);

	if (lull_interrupt(line->tee, line->id) == -ESHUTDOWN)
		lull_park(line);

	return IRQ_HANDLED;
}

void lull_unpark_lines(struct lull_vm *tee)
{
	unsigned int index;

	for (index = 0; index < tee->line_count; index++)
		lull_unpark(&tee->lines[index]);
}

int lull_request_lines(struct lull_vm *tee, struct device_node *node)
{
	bool is_isolated = tee->kind == LULL_KIND_LINUX;
	int err;

	/* The first interrupt of an isolated Linux is its doorbell. */
	if (is_isolated) {
		err = lull_open_channel(tee, node);
		if (err)
			return err;
	}

	while (tee->line_count < ARRAY_SIZE(tee->lines)) {
		struct lull_line *line = &tee->lines[tee->line_count];

		line->irq = irq_of_parse_and_map(node,
						 is_isolated + tee->line_count);
		if (!line->irq)
			break;

		line->tee = tee;
		line->id = irqd_to_hwirq(irq_get_irq_data(line->irq));
		if (is_isolated)
			err = request_irq(line->irq, lull_pass_to_isolated,
					  IRQF_NO_THREAD, tee->name, line);
		else
			err = request_threaded_irq(line->irq, NULL,
						   lull_pass_on, IRQF_ONESHOT,
						   tee->name, line);
		if (err)
			return err;

		tee->line_count++;
	}

	return 0;
}

void lull_free_lines(struct lull_vm *tee)
{
	while (tee->line_count) {
		struct lull_line *line = &tee->lines[--tee->line_count];

		free_irq(line->irq, line);
	}
	lull_close_channel(tee);
}
