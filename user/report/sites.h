/*
 * A site is a place in the code, as finely as the keys tell places apart: an object, a function, a
 * line or an address. A frame has one site, or one for each of its inlined calls.
 */
#pragma once

#include "base/intern.h"
#include "report/keys.h"
#include "trace/model.h"

enum {
	SITE_NONE, /* of all frames, when no key is of a frame */
	SITE_CUT,  /* stands for the callers that a cut stack lacks */
};

struct site {
	uint32_t frame; /* the first one seen */
	uint32_t object;
	const char *function;   /* the innermost */
	const char *inlined_in; /* the function that holds the code; NULL if none, or several */
	const char *file;       /* of the line, or NULL */
	uint32_t line;
	bool is_inlined;
	bool has_namesake; /* another function of its object has its name */
};

struct site_span {
	uint32_t first, count; /* in `lists`, innermost first */
};

struct sites {
	struct trace *trace;
	unsigned int keys;
	bool with_inlined;
	VEC(struct site) all;
	VEC(uint32_t) lists;
	struct site_span *by_frame;
	struct site_span *by_symbol; /* a short cut for frames whose symbol decides their site */
	struct interner identities, files;
};

/* The whole trace must have been read. Lines always count inlined calls; addresses never do. */
void sites_init(struct sites *sites, struct trace *trace, unsigned int keys, bool with_inlined);
void sites_deinit(struct sites *sites);

struct site_span sites_find(struct sites *sites, uint32_t frame);

static inline struct site_span sites_of(struct sites *sites, uint32_t frame)
{
	return sites->by_frame[frame].count ? sites->by_frame[frame] : sites_find(sites, frame);
}

/* Sets `has_namesake` on all the sites found so far. */
void sites_mark_namesakes(struct sites *sites);

static inline const struct symbol_record *site_symbol(const struct trace *trace,
						      const struct site *site)
{
	return &trace->symbols.items[trace->frames.items[site->frame].symbol].record;
}

/* The function at a level of a frame's lines, demangled. Level 0 is the innermost. */
const char *frame_function(struct trace *trace, uint32_t frame, unsigned int level);
