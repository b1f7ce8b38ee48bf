/* Memory that is handed out in small pieces, never moves, and is freed all at once. */
#pragma once

#include "base/util.h"

/* A zeroed arena is empty. */
struct arena {
	struct arena_block *blocks;
	size_t used; /* of the newest block */
	size_t size; /* of all blocks */
};

void arena_deinit(struct arena *arena);

/* Zeroed, and aligned to 8 bytes. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));

/* A copy with a NUL after it. */
void *arena_copy(struct arena *arena, const void *data, size_t size)
	__attribute__((returns_nonnull));

/* NULL gives NULL. */
char *arena_strdup(struct arena *arena, const char *text);
