/* Spends 700 ms in hash_words and 300 ms in sort_words. -DSLOWER adds 70% to the first, on one
 * line. */
#include "burn.h"

/* A macro, so that the time belongs to the line that uses it. */
#define WORK(milliseconds)                                                      \
	for (uint64_t end = thread_cpu_ns() + (milliseconds)*UINT64_C(1000000); \
	     thread_cpu_ns() < end;)                                            \
		for (unsigned long turns = 500000; turns; turns--)              \
	__asm__ volatile("" : "+r"(turns))

INLINED void mix(void)
{
	WORK(200);
}

static FRAME void hash_words(void)
{
	WORK(500);
	mix();
#ifdef SLOWER
	WORK(490);
#endif
}

static FRAME void sort_words(void)
{
	WORK(300);
}

FRAME int main(void)
{
	hash_words();
	sort_words();
	return 0;
}
