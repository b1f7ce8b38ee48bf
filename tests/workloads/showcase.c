/*
 * showcase [MILLISECONDS]: a bit of all that a viewer must show. It spends them in an inlined call,
 * sleeps, and runs a thread with an awkward name, whose functions a test can give others.
 */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

BURNER(steady)
BURNER(markup)
BURNER(semicolon)
BURNER(control)

INLINED void inner(double milliseconds)
{
	burn(milliseconds);
}

FRAME static void outer(double milliseconds)
{
	inner(milliseconds); /* the inlined call */
}

FRAME static void nap(void)
{
	usleep(200000);
}

FRAME static void *awkward(void *unused)
{
	pthread_setname_np(pthread_self(), "</script>;\033[7m\xff");
	markup(30);
	semicolon(30);
	control(30);
	return unused;
}

FRAME int main(int argc, char **argv)
{
	pthread_t thread;

	outer(argc > 1 ? strtod(argv[1], NULL) : 100);
	steady(150);
	nap();
	return pthread_create(&thread, NULL, awkward, NULL) || pthread_join(thread, NULL);
}
