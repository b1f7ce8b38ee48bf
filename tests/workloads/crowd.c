/*
 * crowd THREADS MILLISECONDS: each thread spends them in `work`, and the main thread in `lead`. It
 * prints a line once all threads exist, and they start when a line, or the end, comes on its input.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

#define STACK_SIZE (128 << 10)

BURNER(work)
BURNER(lead)

static pthread_barrier_t gate;
static double milliseconds;

FRAME static void *worker(void *unused)
{
	pthread_barrier_wait(&gate);
	work(milliseconds);
	return unused;
}

FRAME int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: crowd THREADS MILLISECONDS");

	unsigned int count = strtoul(argv[1], NULL, 10);
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	milliseconds = strtod(argv[2], NULL);
	pthread_barrier_init(&gate, NULL, count + 1);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_SIZE);
	for (unsigned int i = 0; i < count; i++) {
		if (pthread_create(&threads[i], &small, worker, NULL))
			errx(1, "cannot start thread %u", i);
	}
	puts("ready");
	fflush(stdout);
	getchar();
	pthread_barrier_wait(&gate);
	lead(milliseconds);
	for (unsigned int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
	return 0;
}
