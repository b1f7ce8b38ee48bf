// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#define PREFIX beta
#include "burner.h"

MODULE_LICENSE("Dual BSD/GPL");
