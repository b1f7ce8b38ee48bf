/*
 * A library for loader.c: enter -> NAME, or enter -> the callback. It has no relocations, so it
 * also runs where it is mapped by hand.
 */
#include "burn.h"

#ifndef NAME
#define NAME plugin
#endif

void enter(void (*callback)(void));

FRAME static void NAME(void)
{
	spin(200000);
}

FRAME void enter(void (*callback)(void))
{
	NAME();
	callback();
}
