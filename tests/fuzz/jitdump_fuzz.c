#include "jit_fuzz.h"

static void feed(struct jit_table *table, const void *data, size_t size)
{
	error_destroy(jit_feed_dump(table, data, size, 0, FED_AT));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_jit(data, size, feed);
	return 0;
}
