// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Burns CPU time under known names; ../burners.py makes other modules from it. Writing a number of
 * milliseconds to a parameter in /sys/module/wb_alpha/parameters burns in:
 *
 *   burn   alpha_burn, in .text
 *   aside  alpha_aside, in a section of its own
 *
 * At load, init_ms=N burns in alpha_init_burn, in .init.text, and fail=1 then fails the load.
 */
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/timekeeping.h>

static unsigned int init_ms;
static bool fail;
module_param(init_ms, uint, 0);
module_param(fail, bool, 0);

/* A long turn counts as a millisecond: the emulator was not running, so there were no samples. */
static __always_inline void spin(unsigned int ms)
{
	for (u64 spent = 0; spent < (u64)ms * NSEC_PER_MSEC;) {
		u64 start = ktime_get_ns();

		for (unsigned int i = 0; i < 50000; i++)
			barrier();
		spent += min_t(u64, ktime_get_ns() - start, NSEC_PER_MSEC);
		cond_resched();
	}
}

static __always_inline int spin_as_told(const char *text)
{
	unsigned int ms;
	int error = kstrtouint(text, 10, &ms);

	if (!error)
		spin(ms);
	return error;
}

static int alpha_burn(const char *text, const struct kernel_param *parameter)
{
	return spin_as_told(text);
}

static __section(".text.aside") int alpha_aside(const char *text,
						const struct kernel_param *parameter)
{
	return spin_as_told(text);
}

static const struct kernel_param_ops burn_operations = { .set = alpha_burn };
static const struct kernel_param_ops aside_operations = { .set = alpha_aside };
module_param_cb(burn, &burn_operations, NULL, 0200);
module_param_cb(aside, &aside_operations, NULL, 0200);

static int __init alpha_init_burn(void)
{
	spin(init_ms);
	return fail ? -EIO : 0;
}

static void __exit burner_exit(void)
{
}

module_init(alpha_init_burn);
module_exit(burner_exit);
MODULE_DESCRIPTION("Burns CPU time for waybill's tests");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_INFO(staging, "Y"); /* a third taint flag, beside O and E */
