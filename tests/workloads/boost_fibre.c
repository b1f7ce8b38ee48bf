/* Burns in a fibre of Boost.Context, whose two functions need none of its headers. */
#include <stdlib.h>

#include "burn.h"

#define STACK_SIZE 65536

struct transfer {
	void *context, *data;
};

void *make_fcontext(void *top, size_t size, void (*function)(struct transfer));
struct transfer jump_fcontext(void *context, void *data);

BURNER(leaf)

FRAME static void fibre_main(struct transfer from)
{
	leaf(40);
	jump_fcontext(from.context, NULL);
}

int main(void)
{
	static char stack[STACK_SIZE];

	jump_fcontext(make_fcontext(stack + STACK_SIZE, STACK_SIZE, fibre_main), NULL);
	return 0;
}
