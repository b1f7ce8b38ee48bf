/* A short run through every kind of frame, for the stepper. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

static volatile int sink;
static char signal_stack[1 << 16];

FRAME static int leaf(int number)
{
	return number * 3 + sink;
}

FRAME static void escape(void *pointer)
{
	sink += pointer != NULL;
}

__attribute__((noinline)) static int tail_caller(int number)
{
	return leaf(number + 1);
}

FRAME static int saves_registers(int a, int b, int c)
{
	int x = leaf(a), y = leaf(b), z = leaf(c);

	return leaf(x + y + z) + a * x + b * y + c * z;
}

FRAME static int shrink_wrapped(int depth)
{
	return depth ? shrink_wrapped(depth - 1) * leaf(depth) : 1;
}

FRAME static void grows_its_frame(int size)
{
	escape(alloca(size));
}

FRAME static void realigns_its_frame(int size)
{
	_Alignas(64) char aligned[64];

	escape(aligned);
	escape(alloca(size));
}

FRAME static void has_a_large_frame(void)
{
	char large[5000];

	escape(large);
}

FRAME static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

FRAME static void calls_libc(void)
{
	int numbers[] = { 4, 1, 3, 2 };
	struct timespec now;
	char text[32];

	qsort(numbers, 4, sizeof(numbers[0]), compare);
	clock_gettime(CLOCK_MONOTONIC, &now);
	snprintf(text, sizeof(text), "%d %s", numbers[0], "and");
	free(strdup(text));
}

FRAME static void plain_handler(int number)
{
	sink += leaf(number);
}

FRAME static void detailed_handler(int number, siginfo_t *details, void *context)
{
	sink += leaf(number + details->si_code);
	escape(context);
	raise(SIGUSR1);
}

#ifdef __aarch64__
/* As in the vDSO, which QEMU does not have: a trampoline with no unwind data. */
__attribute__((visibility("hidden"))) void restorer(void);
__asm__(".text; .p2align 2; nop; restorer: mov x8, #139; svc #0");

static void install(int number, const struct sigaction *action)
{
	const long has_restorer = 0x04000000;
	long raw[] = { (long)action->sa_handler, action->sa_flags | has_restorer, (long)restorer,
		       0 };

	syscall(SYS_rt_sigaction, number, raw, NULL, sizeof(long));
}
#else
static void install(int number, const struct sigaction *action)
{
	sigaction(number, action, NULL);
}
#endif

FRAME static void takes_signals(void)
{
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	install(SIGUSR1, &(struct sigaction){ .sa_handler = plain_handler });
	install(SIGUSR2, &(struct sigaction){ .sa_sigaction = detailed_handler,
					      .sa_flags = SA_SIGINFO | SA_ONSTACK });
	raise(SIGUSR1);
	raise(SIGUSR2);
}

FRAME static void *thread_main(void *argument)
{
	sink += saves_registers(sink, 2, 3);
	return argument;
}

FRAME static void starts_others(void)
{
	pthread_t thread;
	pid_t child = vfork(); /* NOLINT: its return address is in a register meanwhile */

	if (child == 0)
		_exit(0);
	waitpid(child, NULL, 0);
	pthread_create(&thread, NULL, thread_main, NULL);
	pthread_join(thread, NULL);
}

FRAME __attribute__((noreturn)) static void ends_with_a_call(void)
{
	exit(leaf(0) & 0);
}

FRAME int main(int argc, char **argv)
{
	sink += tail_caller(argc) + saves_registers(argc, 2, 3) + shrink_wrapped(argc + 2);
	grows_its_frame(argc * 40);
	realigns_its_frame(argc * 40);
	has_a_large_frame();
	calls_libc();
	takes_signals();
	if (argv[1])
		starts_others();
	ends_with_a_call();
}
