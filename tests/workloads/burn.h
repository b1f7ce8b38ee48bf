/*
 * Burns a known amount of CPU time under a known name, in C or C++:
 *
 *	BURNER(hot)
 *	int main(void) { hot(300); }	// 300 ms of this thread's CPU time, however busy the
 *machine
 */
#pragma once

#include <stdint.h>
#include <time.h>

/* A function that stays one frame of its own name: never inlined, cloned or merged. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define INLINED static inline __attribute__((always_inline))

INLINED uint64_t thread_cpu_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

INLINED void spin(unsigned long turns)
{
	for (; turns; turns--)
		__asm__ volatile("" : "+r"(turns));
}

/* Reading this clock is a system call, so it is read only about ten times a millisecond. */
INLINED void burn(double milliseconds)
{
	uint64_t end = thread_cpu_ns() + (uint64_t)(milliseconds * 1e6);

	do
		spin(250000);
	while (thread_cpu_ns() < end);
}

#define BURNER(name)                          \
	FRAME void name(double milliseconds); \
	FRAME void name(double milliseconds)  \
	{                                     \
		burn(milliseconds);           \
	}
