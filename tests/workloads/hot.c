/* hot [MILLISECONDS]: spends them in main -> NAME, which is `hot` unless given with -DNAME=. */
#include <stdlib.h>

#include "burn.h"

#ifndef NAME
#define NAME hot
#endif

BURNER(NAME)

FRAME int main(int argc, char **argv)
{
	NAME(argc > 1 ? strtod(argv[1], NULL) : 200);
	return 0;
}
