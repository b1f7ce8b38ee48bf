/* A row for each site and group, with what was spent in it and under it. */
#include "report/rows.h"

/* What is known of a site. Entries come in order of group, so its latest row is the only live one.
 */
struct site_state {
	uint32_t row;     /* from 1 */
	uint32_t counted; /* the last entry in its total, from 1: recursion counts once */
};

struct lister {
	struct profile *profile;
	struct section *section;
	VEC(struct site_state) states;
	struct interner parts;
};

static struct row *row_of(struct lister *lister, uint32_t group, uint32_t site)
{
	struct section *section = lister->section;
	struct site_state *state = &lister->states.items[site];

	if (!state->row || section->rows.items[state->row - 1].group != group) {
		vec_push(&section->rows, (struct row){ .group = group, .site = site });
		state->row = section->rows.count;
	}
	return &section->rows.items[state->row - 1];
}

static void add_inlined_part(struct lister *lister, const struct row *row, uint32_t frame,
			     struct amount amount)
{
	const char *function = frame_function(lister->profile->trace, frame, 0);
	uint64_t key[] = { (uintptr_t)function, table_key(row->group, row->site) };
	uint32_t number = intern(&lister->parts, key, sizeof(key), NULL);

	if (number == lister->section->parts.count)
		vec_push(&lister->section->parts, (struct inlined_part){ .function = function,
									 .group = row->group,
									 .site = row->site });
	amount_add(&lister->section->parts.items[number].self, amount);
}

static void add_entry(struct lister *lister, const struct placed *placed, uint32_t serial)
{
	const struct trace *trace = lister->profile->trace;
	struct sites *sites = &lister->profile->sites;
	struct amount amount = entry_amount(placed->entry);
	uint32_t stack = placed->entry->stack, leaf = trace->stacks.items[stack].frame;
	struct row *row;

	do {
		struct site_span span = sites_of(sites, trace->stacks.items[stack].frame);

		vec_extend(&lister->states, sites->all.count);
		for (uint32_t i = 0; i < span.count; i++) {
			uint32_t site = sites->lists.items[span.first + i];

			if (lister->states.items[site].counted == serial)
				continue;
			lister->states.items[site].counted = serial;
			amount_add(&row_of(lister, placed->group, site)->total, amount);
		}
		stack = trace->stacks.items[stack].callers;
	} while (stack && sites->keys);

	row = row_of(lister, placed->group, sites->lists.items[sites_of(sites, leaf).first]);
	amount_add(&row->self, amount);
	if (trace->frames.items[leaf].line_count > 1 && !sites->with_inlined &&
	    (sites->keys & ~KEY_BIT(KEY_OBJECT)) == KEY_BIT(KEY_FUNCTION))
		add_inlined_part(lister, row, leaf, amount);
}

static int compare_places(const struct row *a, const struct row *b)
{
	return COMPARE(table_key(a->site, a->group), table_key(b->site, b->group));
}

static int compare_by_self(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return compare_amounts(a->self, b->self) ?: compare_amounts(a->total, b->total) ?: compare_places(a, b);
}

/* Sites are found from the leaf up, so of two equals the later one is the caller. */
static int compare_by_total(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return compare_amounts(a->total, b->total) ?: compare_places(b, a);
}

static uint64_t part_place(const struct inlined_part *part)
{
	return table_key(part->site, part->group);
}

static int compare_parts(const void *left, const void *right)
{
	const struct inlined_part *a = left, *b = right;

	return COMPARE(part_place(a), part_place(b)) ?: compare_amounts(a->self, b->self) ?: strcmp(a->function, b->function);
}

void rows_as_list(struct profile *profile, const struct placed *entries, size_t count,
		  struct section *section)
{
	struct lister lister = { .profile = profile, .section = section };

	for (size_t i = 0; i < count; i++)
		add_entry(&lister, &entries[i], i + 1);
	vec_sort(&section->rows, profile->options.by_total ? compare_by_total : compare_by_self);
	vec_sort(&section->parts, compare_parts);
	vec_deinit(&lister.states);
	interner_deinit(&lister.parts);
}

const struct inlined_part *section_parts(const struct section *section, const struct row *row,
					 size_t *count)
{
	const struct inlined_part *parts = section->parts.items;
	uint64_t place = table_key(row->site, row->group);
	size_t low = 0, high = section->parts.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (part_place(&parts[middle]) < place)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < section->parts.count && part_place(&parts[high]) == place)
		high++;
	*count = high - low;
	return *count ? &parts[low] : NULL;
}
