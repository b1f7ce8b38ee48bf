#include "base/vec.h"

void *vec_grow(void *items, size_t item_size, size_t needed, size_t *capacity)
{
	size_t grown = *capacity + *capacity / 2 + 4;

	*capacity = MAX(grown, needed);
	return xreallocarray(items, *capacity, item_size);
}
