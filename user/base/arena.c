#include "base/arena.h"

#define SMALLEST_BLOCK ((size_t)256)
#define LARGEST_BLOCK (256 * KIB)

struct arena_block {
	struct arena_block *older;
	size_t size;
	char data[];
};

void arena_deinit(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->older;
		free(block);
	}
	*arena = (struct arena){ 0 };
}

static struct arena_block *add_block(struct arena *arena, size_t needed)
{
	size_t usual = MIN(arena->size + SMALLEST_BLOCK, LARGEST_BLOCK);
	size_t size = MAX(usual, needed);
	struct arena_block *block = xcalloc(1, sizeof(*block) + size);

	block->older = arena->blocks;
	block->size = size;
	arena->blocks = block;
	arena->used = 0;
	arena->size += size;
	return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block = arena->blocks;

	if (size > SIZE_MAX / 2)
		out_of_memory();
	size = (size + 7) & ~(size_t)7;
	if (!block || block->size - arena->used < size)
		block = add_block(arena, size);
	arena->used += size;
	return block->data + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size + 1);

	return size ? memcpy(copy, data, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return text ? arena_copy(arena, text, strlen(text)) : NULL;
}
