#include "report/sites.h"

/* What makes two sites one. Fields that the keys do not speak of stay 0. */
struct identity {
	const char *function, *inlined_in;
	uint64_t offset;
	uint32_t object, symbol, region, file, line, is_inlined;
};

void sites_init(struct sites *sites, struct trace *trace, unsigned int keys, bool with_inlined)
{
	*sites = (struct sites){
		.trace = trace,
		.keys = keys & FRAME_KEYS,
		.with_inlined = !(keys & KEY_BIT(KEY_ADDRESS)) &&
				(keys & KEY_BIT(KEY_LINE) ||
				 (with_inlined && keys & KEY_BIT(KEY_FUNCTION))),
		.by_frame = xcalloc(trace->frames.count, sizeof(*sites->by_frame)),
		.by_symbol = xcalloc(trace->symbols.count, sizeof(*sites->by_symbol)),
	};
	vec_push(&sites->all, (struct site){ 0 });
	vec_push(&sites->all, (struct site){ .function = "[cut]" });
}

void sites_deinit(struct sites *sites)
{
	vec_deinit(&sites->all);
	vec_deinit(&sites->lists);
	free(sites->by_frame);
	free(sites->by_symbol);
	interner_deinit(&sites->identities);
	interner_deinit(&sites->files);
}

const char *frame_function(struct trace *trace, uint32_t frame, unsigned int level)
{
	const struct trace_frame *at = &trace->frames.items[frame];

	if (level + 1 >= at->line_count)
		return trace_frame_name(trace, frame);
	return trace_demangle(trace,
			      trace->lines.items[at->first_line + level].function ?: "[unknown]");
}

static struct site describe(struct trace *trace, uint32_t frame, unsigned int level)
{
	const struct trace_frame *at = &trace->frames.items[frame];
	struct site site = {
		.frame = frame,
		.object = trace_frame_object(trace, frame),
		.function = frame_function(trace, frame, level),
		.is_inlined = level + 1 < at->line_count,
	};

	if (site.is_inlined)
		site.inlined_in = trace_frame_name(trace, frame);
	if (level < at->line_count) {
		site.file = trace->lines.items[at->first_line + level].file;
		site.line = trace->lines.items[at->first_line + level].line;
	}
	return site;
}

/* A JIT compiles one function many times, so there the name alone says which it is. */
static uint32_t distinct_symbol(const struct trace *trace, const struct site *site)
{
	enum object_kind kind = trace->objects.items[site->object].record.kind;

	return kind == OBJECT_JIT || kind == OBJECT_ANON ? 0
							 : trace->frames.items[site->frame].symbol;
}

static struct identity identify(struct sites *sites, const struct site *site)
{
	const struct trace_frame *frame = &sites->trace->frames.items[site->frame];
	bool by_line = sites->keys & KEY_BIT(KEY_LINE),
	     by_function = sites->keys & KEY_BIT(KEY_FUNCTION);
	struct identity identity = { .object = site->object };

	if (sites->keys == KEY_BIT(KEY_OBJECT))
		return identity;
	identity.function = site->function;
	identity.is_inlined = site->is_inlined;
	if (!site->is_inlined || (by_line && by_function)) {
		identity.symbol = distinct_symbol(sites->trace, site);
		identity.inlined_in = site->inlined_in;
	}
	/* An inlined function has no symbol, so its file tells it from a namesake. */
	if (site->file && (by_line || site->is_inlined))
		identity.file = 1 + intern_string(&sites->files, site->file);
	if (by_line)
		identity.line = site->line;
	if (sites->keys & KEY_BIT(KEY_ADDRESS)) {
		identity.region = frame->region;
		identity.offset = frame->offset;
	}
	return identity;
}

static uint32_t find_site(struct sites *sites, uint32_t frame, unsigned int level)
{
	struct site site = describe(sites->trace, frame, level);
	struct identity identity = identify(sites, &site);
	uint32_t id = SITE_CUT + 1 + intern(&sites->identities, &identity, sizeof(identity), NULL);

	if (id == sites->all.count)
		vec_push(&sites->all, site);
	else if (sites->all.items[id].inlined_in != site.inlined_in)
		sites->all.items[id].inlined_in = NULL;
	return id;
}

struct site_span sites_find(struct sites *sites, uint32_t frame)
{
	const struct trace_frame *at = &sites->trace->frames.items[frame];
	unsigned int levels = MAX(at->line_count, 1);
	struct site_span span = { sites->lists.count, sites->with_inlined ? levels : 1 };
	bool wants_innermost = sites->with_inlined || sites->keys & KEY_BIT(KEY_ADDRESS);
	bool follows_symbol = at->symbol && span.count == 1 &&
			      !(sites->keys & (KEY_BIT(KEY_LINE) | KEY_BIT(KEY_ADDRESS)));

	if (follows_symbol && sites->by_symbol[at->symbol].count)
		return sites->by_frame[frame] = sites->by_symbol[at->symbol];
	if (follows_symbol)
		sites->by_symbol[at->symbol] = span;
	for (unsigned int level = 0; level < span.count; level++)
		vec_push(&sites->lists,
			 sites->keys ? find_site(sites, frame, wants_innermost ? level : levels - 1)
				     : SITE_NONE);
	return sites->by_frame[frame] = span;
}

void sites_mark_namesakes(struct sites *sites)
{
	CLEANUP(interner_deinit) struct interner names = { 0 };
	AUTO_VEC(struct site *) firsts = { 0 };

	if ((sites->keys & ~KEY_BIT(KEY_OBJECT)) != KEY_BIT(KEY_FUNCTION))
		return;
	for (struct site *site = sites->all.items + SITE_CUT + 1; site <= vec_last(&sites->all);
	     site++) {
		uint64_t key[] = { (uintptr_t)site->function,
				   table_key(site->object, site->is_inlined) };
		uint32_t number = intern(&names, key, sizeof(key), NULL);

		if (number >= firsts.count)
			vec_push(&firsts, site);
		else
			site->has_namesake = firsts.items[number]->has_namesake = true;
	}
}
