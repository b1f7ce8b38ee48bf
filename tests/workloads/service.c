/*
 * service [REQUESTS]: four workers that hardly use the CPU, since each holds one lock across a
 * sleep of 10 ms. Prints the milliseconds that they spent asleep, and waiting for the lock.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

#define WORKERS 4

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static double asleep, locked_out;
static long requests = 20;

static double now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

BURNER(render)

static FRAME void lock_cache(void)
{
	double start = now_ms();

	pthread_mutex_lock(&cache_lock);
	locked_out += now_ms() - start;
}

static FRAME void fetch_from_backend(void)
{
	double start = now_ms();

	usleep(10000);
	asleep += now_ms() - start;
}

static FRAME void handle_request(void)
{
	lock_cache();
	fetch_from_backend();
	pthread_mutex_unlock(&cache_lock);
	render(0.5);
}

static FRAME void *worker(void *unused)
{
	for (long i = 0; i < requests; i++)
		handle_request();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t workers[WORKERS];

	if (argc > 1)
		requests = strtol(argv[1], NULL, 10);
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&workers[i], NULL, worker, NULL);
	for (int i = 0; i < WORKERS; i++)
		pthread_join(workers[i], NULL);
	printf("%.0f %.0f\n", asleep, locked_out);
	return 0;
}
