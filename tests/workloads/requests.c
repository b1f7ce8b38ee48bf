/*
 * requests COUNT MILLISECONDS: one thread after another spends them in `handle`. The main thread
 * then spends as much in all in `idle_work`.
 */
#include <pthread.h>
#include <stdlib.h>

#include "burn.h"

BURNER(handle)
BURNER(idle_work)

static void *serve(void *milliseconds)
{
	handle(*(double *)milliseconds);
	return NULL;
}

FRAME int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	long count = strtol(argv[1], NULL, 10);
	double milliseconds = strtod(argv[2], NULL);

	for (long i = 0; i < count; i++) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, serve, &milliseconds) ||
		    pthread_join(thread, NULL))
			return 1;
	}
	idle_work((double)count * milliseconds);
	return 0;
}
