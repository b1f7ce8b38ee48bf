/* The library of medley.c. Stripped, it has no name for what follows library_hot. */
#include "burn.h"

FRAME void library_cold(void);
FRAME void library_cold(void)
{
	spin(1);
}

BURNER(library_hot)

FRAME static void library_hidden(double milliseconds)
{
	burn(milliseconds);
}

FRAME void library_entry(double milliseconds);
FRAME void library_entry(double milliseconds)
{
	library_hidden(milliseconds);
}
