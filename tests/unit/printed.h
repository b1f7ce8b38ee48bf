/* Catches what a report prints, with each run of blanks as one, so that tests ignore alignment. */
#pragma once

#include "base/buffer.h"
#include "report/grid.h"

struct printed {
	struct terminal terminal;
	char *text;
	size_t size;
};

/* The terminal to print on. It is no real one, so nothing is shortened. */
const struct terminal *printed_open(struct printed *printed);

/* Everything so far, as it was printed. */
const char *printed_text(struct printed *printed);

void assert_printed(struct printed *printed, const char *piece);
void printed_deinit(struct printed *printed);
