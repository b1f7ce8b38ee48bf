// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Its file has a - where its name has a _, and it adds the staging taint to the others' O and E. */
#define PREFIX gamma
#include "burner.h"

MODULE_LICENSE("Dual BSD/GPL");
MODULE_INFO(staging, "Y");
