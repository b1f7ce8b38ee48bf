/*
 * waiter CASE...: waits in known ways. Each function that waits prints its name, and how many
 * microseconds it was blocked and runnable by the kernel's own account. `line` waits for one.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

#define CHATTER_TURNS 30000

struct account {
	long long blocked, runnable; /* ns, from some origin */
};

static struct account account_now(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	struct timespec now;
	char line[80], *rest;

	if (!file || !fgets(line, sizeof(line), file))
		err(1, "schedstat");
	fclose(file);
	strtoll(line, &rest, 10);
	clock_gettime(CLOCK_MONOTONIC, &now);

	long long off_cpu = now.tv_sec * 1000000000LL + now.tv_nsec - (long long)thread_cpu_ns();
	long long runnable = strtoll(rest, NULL, 10);

	return (struct account){ off_cpu - runnable, runnable };
}

static void tell(const char *name, struct account before)
{
	struct account after = account_now();

	printf("%s %lld %lld\n", name, (after.blocked - before.blocked) / 1000,
	       (after.runnable - before.runnable) / 1000);
}

#define ACCOUNTED(name, work)                          \
	FRAME static void *name(void *unused)          \
	{                                              \
		struct account before = account_now(); \
		work;                                  \
		tell(#name, before);                   \
		return unused;                         \
	}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];

static void nap(int times, useconds_t microseconds)
{
	while (times--)
		usleep(microseconds);
}

static void chatter(int from, int to)
{
	char byte = 0;

	for (int i = 0; i < CHATTER_TURNS; i++)
		if (write(to, &byte, 1) != 1 || read(from, &byte, 1) != 1)
			err(1, "pipe");
}

FRAME static void descend(int depth) /* NOLINT: the point of it */
{
	volatile char frame[100];

	frame[0] = 0;
	if (depth > 1)
		descend(depth - 1);
	else
		usleep(100000 + frame[0]);
}

ACCOUNTED(one_sleep, nap(1, 300000))
ACCOUNTED(some_sleeps, nap(20, 10000))
ACCOUNTED(brief_sleeps, nap(3000, 50))
ACCOUNTED(deep_sleep, descend(1000))
ACCOUNTED(takes_lock, pthread_mutex_lock(&lock))
ACCOUNTED(holds_lock, nap(1, 200000))
ACCOUNTED(first_rival, burn(200))
ACCOUNTED(second_rival, burn(200))
ACCOUNTED(pings, chatter(back[0], there[1]))
ACCOUNTED(pongs, chatter(there[0], back[1]))
ACCOUNTED(sleep_after_chatter, nap(1, 100000))

static pthread_t start(void *(*function)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, function, NULL))
		errx(1, "cannot start a thread");
	return thread;
}

static void keep_to_one_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void contend(void)
{
	pthread_mutex_lock(&lock);

	pthread_t thread = start(takes_lock);

	holds_lock(NULL);
	pthread_mutex_unlock(&lock);
	pthread_join(thread, NULL);
}

static void run_together(void *(*first)(void *), void *(*second)(void *))
{
	keep_to_one_cpu();

	pthread_t thread = start(second);

	first(NULL);
	pthread_join(thread, NULL);
}

FRAME static void *waits_for_ever(void *unused)
{
	pause();
	return unused;
}

FRAME static void waits_for_line(void)
{
	start(waits_for_ever);
	puts("waiting");
	getchar();
}

FRAME int main(int argc, char **argv)
{
	setlinebuf(stdout);
	if (pipe(there) || pipe(back))
		err(1, "pipe");
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "sleeps") == 0) {
			one_sleep(NULL);
			some_sleeps(NULL);
			deep_sleep(NULL);
		} else if (strcmp(argv[i], "brief") == 0) {
			brief_sleeps(NULL);
		} else if (strcmp(argv[i], "lock") == 0) {
			contend();
		} else if (strcmp(argv[i], "rivals") == 0) {
			run_together(first_rival, second_rival);
		} else if (strcmp(argv[i], "chatter") == 0) {
			run_together(pings, pongs);
			sleep_after_chatter(NULL);
		} else {
			waits_for_line();
		}
	}
	return 0;
}
