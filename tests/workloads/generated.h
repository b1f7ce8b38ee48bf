/* Machine code for workloads to place as a JIT would: a short loop inside a frame of its own. */
#pragma once

#include "burn.h"

#ifdef __aarch64__
/* stp fp, lr, [sp, -16]!; mov fp, sp; mov x0, 1 << 18; subs x0, x0, 1; b.ne; ldp; ret */
static const uint32_t generated_spin[] = { 0xa9bf7bfd, 0x910003fd, 0xd2a00080, 0xf1000400,
					   0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#else
/* push %rbp; mov %rsp, %rbp; mov $1 << 18, %ecx; dec %ecx; jnz; pop %rbp; ret */
static const uint8_t generated_spin[] = { 0x55, 0x48, 0x89, 0xe5, 0xb9, 0,    0,   4,
					  0,    0xff, 0xc9, 0x75, 0xfc, 0x5d, 0xc3 };
#endif

#define GENERATED_SIZE sizeof(generated_spin)
