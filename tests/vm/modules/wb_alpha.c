// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#ifdef REBUILT
#define PREFIX rebuilt
#else
#define PREFIX alpha
#endif
#include "burner.h"

MODULE_LICENSE("Dual BSD/GPL");
