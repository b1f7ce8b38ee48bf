/* Inside a profile: the ways of turning one section's samples into rows. */
#pragma once

#include "report/profile.h"

/* A tally's entry, placed. A section's are in order of group. */
struct placed {
	const struct tally_entry *entry;
	uint32_t measure, group;
};

static inline struct amount entry_amount(const struct tally_entry *entry)
{
	return (struct amount){ entry->samples, entry->weight };
}

static inline int compare_amounts(struct amount a, struct amount b)
{
	return COMPARE(b.weight, a.weight) ?: COMPARE(b.samples, a.samples);
}

void rows_as_list(struct profile *profile, const struct placed *entries, size_t count,
		  struct section *section);
void rows_as_tree(struct profile *profile, const struct placed *entries, size_t count,
		  struct section *section);
