// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include <linux/module.h>

MODULE_DESCRIPTION("Has no code");
MODULE_LICENSE("Dual BSD/GPL");
