/*
 * Two threads on one CPU work and wake each other, 100,000 times a second when nothing watches.
 * `switcher` prints the turns of work that give that rate, and `switcher TURNS` its CPU seconds.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define SWITCHES 100000
#define STACK_BYTES 6144
#define TRIAL_TURNS 10000

static int pipes[2][2];
static long turns;

static void *take_turns(void *is_second)
{
	char stack[STACK_BYTES] = { 0 };

	for (int i = 0; i < SWITCHES / 2; i++) {
		if ((is_second || i) && read(pipes[!is_second][0], stack, 1) != 1)
			err(1, "read");
		for (long left = turns; left; left--)
			__asm__ volatile("" : "+r"(left));
		if (write(pipes[!!is_second][1], stack, 1) != 1)
			err(1, "write");
	}
	return NULL;
}

static double cpu_seconds_with(long work)
{
	clock_t start = clock();
	pthread_t second;

	turns = work;
	if (pipe(pipes[0]) || pipe(pipes[1]) || pthread_create(&second, NULL, take_turns, &second))
		errx(1, "cannot start");
	take_turns(NULL);
	pthread_join(second, NULL);
	return (double)(clock() - start) / CLOCKS_PER_SEC;
}

int main(int argc, char **argv)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	if (argc > 1) {
		printf("%f\n", cpu_seconds_with(strtol(argv[1], NULL, 10)));
		return 0;
	}

	double idle = cpu_seconds_with(0);

	printf("%.0f\n", TRIAL_TURNS * (1 - idle) / (cpu_seconds_with(TRIAL_TURNS) - idle));
	return 0;
}
