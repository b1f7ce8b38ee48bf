/* All that the BPF programs know of each architecture. */
#pragma once

#if defined(__TARGET_ARCH_x86)
#include "arch_x86.h"
#elif defined(__TARGET_ARCH_arm64)
#include "arch_arm64.h"
#else
#error "waybill records on x86-64 and arm64"
#endif
