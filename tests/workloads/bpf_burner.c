/*
 * A BPF program, PROGRAM, that burns time in its subprogram SUBPROGRAM at each read of /dev/zero.
 * It is reached through a trampoline.
 */
#ifndef PROGRAM
#define PROGRAM burner
#define SUBPROGRAM spin
#endif

int PROGRAM(void *context);

static __attribute__((noinline)) void SUBPROGRAM(void)
{
	volatile int sink;

#pragma nounroll
	for (int i = 0; i < 1000; i++)
		sink = i;
	(void)sink;
}

__attribute__((section("fentry/read_zero"))) int PROGRAM(void *context)
{
	(void)context;
	SUBPROGRAM();
	return 0;
}

__attribute__((section("license"))) char terms[] = "Dual BSD/GPL";
