/*
 * namesake [MILLISECONDS]: built twice, once with -DHALF, and linked together, this has two static
 * functions of one name from one file. Only the one that is linked last runs.
 */
#include <stdlib.h>

#include "burn.h"

void (*other_namesake(void))(double);

FRAME static void namesake(double milliseconds)
{
	burn(milliseconds);
}

#ifdef HALF
void (*other_namesake(void))(double)
{
	return namesake;
}
#else
FRAME int main(int argc, char **argv)
{
	(argc > 2 ? namesake : other_namesake())(argc > 1 ? strtod(argv[1], NULL) : 100);
	return 0;
}
#endif
