#include "trace/tally.h"

#include "base/table.h"

/*
 * Open addressing over the entries. A slot has an entry's number + 1 in its low half and 32 bits of
 * its hash in the high half, so that neither probing nor growing has to visit the entries.
 */
struct tally_index {
	size_t capacity;
	uint64_t slots[];
};

#define FIRST_CAPACITY 1024

static struct tally_index *grown(struct tally_index *old)
{
	size_t capacity = old ? old->capacity * 2 : FIRST_CAPACITY;
	struct tally_index *index = xcalloc(1, sizeof(*index) + capacity * sizeof(uint64_t));

	index->capacity = capacity;
	for (size_t i = 0; old && i < old->capacity; i++) {
		size_t at = old->slots[i] >> 32;

		if (!old->slots[i])
			continue;
		while (index->slots[at &= capacity - 1])
			at++;
		index->slots[at] = old->slots[i];
	}
	free(old);
	return index;
}

static uint64_t where(const struct tally_entry *entry)
{
	return table_key(entry->thread, entry->stack);
}

static uint64_t how(const struct tally_entry *entry)
{
	return table_key(entry->cpu, (uint32_t)entry->event << 16 | entry->end << 8 | entry->flags);
}

static struct tally_entry *find_or_add(struct tally *tally, const struct tally_entry *wanted)
{
	if (!tally->index || tally->entries.count * 3 >= tally->index->capacity * 2)
		tally->index = grown(tally->index);

	struct tally_index *index = tally->index;
	uint32_t hash = hash_word(where(wanted) ^ hash_word(how(wanted)));
	size_t at = hash;

	for (; index->slots[at &= index->capacity - 1]; at++) {
		struct tally_entry *entry = &tally->entries.items[(uint32_t)index->slots[at] - 1];

		if (index->slots[at] >> 32 == hash && where(entry) == where(wanted) &&
		    how(entry) == how(wanted))
			return entry;
	}
	index->slots[at] = table_key(hash, tally->entries.count + 1);
	return vec_push(&tally->entries, *wanted);
}

struct error *tally_visit(struct trace *trace, const struct sample *sample, void *context)
{
	struct tally *tally = context;
	const struct tally_entry wanted = {
		.thread = tally->ignore_threads ? 0 : sample->thread,
		.stack = sample->stack,
		.cpu = tally->by_cpu ? sample->cpu : 0,
		.event = sample->event,
		.end = sample->end,
		.flags = sample->flags,
	};
	struct tally_entry *entry = find_or_add(tally, &wanted);

	(void)trace;
	entry->samples++;
	entry->weight += sample->weight;
	return NULL;
}

void tally_deinit(struct tally *tally)
{
	vec_deinit(&tally->entries);
	free(TAKE(tally->index));
}
