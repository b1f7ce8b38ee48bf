/* What a recorder counted as lost, in the words that every reader shows. */
#pragma once

#include "trace/model.h"

struct loss {
	enum counter counter;
	const char *what; /* NULL ends the table */
};

extern const struct loss losses[];

/* Summed over the recordings. */
uint64_t trace_counter(const struct trace *trace, enum counter counter);
