/* The list of objects as two tables: what processes mapped, and what was in the kernel. */
#include "base/id.h"
#include "report/labels.h"
#include "report/objects.h"
#include "report/report.h"

struct stay {
	uint32_t recording;
	uint64_t load_time, unload_time;
};

typedef VEC(struct stay) stay_list;

static int compare_stays(const void *left, const void *right)
{
	const struct stay *a = left, *b = right;

	return COMPARE(a->recording, b->recording) ?: COMPARE(a->load_time, b->load_time) ?: COMPARE(b->unload_time - 1, a->unload_time - 1);
}

/* The pieces of one load make one stay, which lasts as long as the last of them. */
static void find_stays(const struct listed_object *listed, stay_list *stays)
{
	size_t kept = 0;

	vec_for_each(load, &listed->loads)
		if (!(*load)->process)
			vec_push(stays,
				 (struct stay){ (*load)->recording, (*load)->record.load_time,
						(*load)->record.unload_time });
	vec_sort(stays, compare_stays);
	vec_for_each(stay, stays)
		if (!kept || stay->recording != stays->items[kept - 1].recording ||
		    stay->load_time != stays->items[kept - 1].load_time)
			stays->items[kept++] = *stay;
	stays->count = kept;
}

static void add_columns(struct grid *grid, const struct object_list *list)
{
	size_t sampled = 0;

	vec_for_each(measure, &list->census->measures)
		sampled += measure->all.samples > 0;
	for (uint32_t measure = 0; measure < list->census->measures.count; measure++) {
		const struct event_record *event = measure_event(list->trace, measure);

		grid_column(grid,
			    event->unit == UNIT_OFF_CPU_NS ? measure_state(list->trace, measure)
			    : sampled > 1                  ? event->name
							   : "samples",
			    COLUMN_NUMBER);
	}
	grid_column(grid, "object", COLUMN_NAME);
	grid_column(grid, "kind", COLUMN_WORD);
	grid_column(grid, "build-id", COLUMN_WORD);
	grid_column(grid, "loaded", COLUMN_NUMBER);
	grid_column(grid, "unloaded", COLUMN_NUMBER);
	grid_column(grid, "evidence", COLUMN_WORD);
	grid_column(grid, "file", COLUMN_PATH);
}

static void add_identity(struct grid *grid, const struct terminal *terminal,
			 const struct object_list *list, const struct listed_object *listed)
{
	const struct object_record *record = &listed->object->record;

	for (uint32_t measure = 0; measure < list->census->measures.count; measure++) {
		struct amount amount = listed->amounts[measure];
		bool is_wait = measure_event(list->trace, measure)->unit == UNIT_OFF_CPU_NS;

		if (amount.samples)
			grid_cell(grid, TINT_NONE, "%s",
				  (is_wait ? format_duration(amount.weight)
					   : format_count(amount.samples))
					  .text);
		else
			grid_cell(grid, TINT_DIM, "%s",
				  list->census->measures.items[measure].all.samples ? "-" : "");
	}
	grid_cell(grid, listed->object->samples ? TINT_BOLD : TINT_NONE, "%s",
		  record->name ?: "[unknown]");
	grid_cell(grid, TINT_DIM, "%s", object_kind_name(record->kind));
	grid_cell(grid, TINT_DIM, "%.*s", terminal->width ? SHORT_ID_LENGTH : 2 * BUILD_ID_MAX,
		  record->build_id.size ? build_id_hex(&record->build_id).text : "-");
}

static void add_location(struct grid *grid, const struct trace *trace,
			 const struct trace_location *location)
{
	const struct location_record *record = &location->record;
	AUTO_BUFFER struct buffer text = { 0 };

	if (summary_is_fleet(trace))
		buffer_printf(&text, "%s:",
			      trace->recordings.items[location->recording].header.host ?: "");
	buffer_puts(&text, record->path ?: "-");
	if (record->member)
		buffer_printf(&text, " (member %s)", record->member);
	if (record->deleted)
		buffer_puts(&text, " (deleted)");
	if (record->seen_as && strcmp(record->seen_as, record->path ?: "") != 0)
		buffer_printf(&text, " (seen as %s)", record->seen_as);
	grid_cell(grid, TINT_DIM, "%s", evidence_name(record->evidence));
	grid_cell(grid, TINT_NONE, "%s", buffer_string(&text));
}

/* Its locations, then the files that only look like it. */
static void add_file(struct grid *grid, const struct trace *trace,
		     const struct trace_object *object, size_t index)
{
	if (index < object->locations.count) {
		add_location(grid, trace, &object->locations.items[index]);
	} else if (index - object->locations.count < object->mismatches.count) {
		grid_cell(grid, TINT_YELLOW, "DIFFERS");
		grid_cell(grid, TINT_YELLOW, "the copy on disk is another build: see below");
	} else {
		grid_cell(grid, TINT_DIM, "%s", index ? "" : "-");
		grid_cell(grid, TINT_DIM, "%s", index ? "" : "-");
	}
}

static void add_object(struct grid *grid, const struct terminal *terminal,
		       const struct object_list *list, const struct listed_object *listed)
{
	const struct trace *trace = list->trace;
	AUTO_FREE stay_list stays = { 0 };
	size_t files = listed->object->locations.count + !!listed->object->mismatches.count;

	find_stays(listed, &stays);
	for (size_t line = 0; !line || line < MAX(stays.count, files); line++) {
		if (line)
			grid_blanks(grid, list->census->measures.count + 3);
		else
			add_identity(grid, terminal, list, listed);
		if (line < stays.count) {
			const struct stay *stay = &stays.items[line];

			grid_cell(grid, stay->load_time ? TINT_NONE : TINT_DIM, "%s",
				  format_moment(trace, stay->recording, stay->load_time).text);
			grid_cell(grid, stay->unload_time ? TINT_NONE : TINT_DIM, "%s",
				  stay->unload_time
					  ? format_moment(trace, stay->recording, stay->unload_time)
						    .text
					  : "-");
		} else {
			grid_blanks(grid, 2);
		}
		if (line && line >= files)
			grid_blanks(grid, 2);
		else
			add_file(grid, trace, listed->object, line);
	}
}

static void print_kernel_heading(const struct terminal *terminal, const struct trace *trace)
{
	const struct header_record *header = &vec_last(&trace->recordings)->header;

	terminal_print(terminal, TINT_BOLD, "In the kernel");
	if (summary_is_fleet(trace))
		return;
	terminal_print(terminal, TINT_NONE, " (%s on %s)", header->kernel_release ?: "unknown",
		       header->host ?: "unknown");
}

void objects_print(const struct terminal *terminal, const struct object_list *list)
{
	AUTO_FREE bool *is_listed = xcalloc(list->trace->objects.count, sizeof(bool));

	for (size_t at = 0; at < list->items.count;) {
		CLEANUP(grid_deinit) struct grid grid = { 0 };
		bool in_kernel = object_is_in_kernel(list->items.items[at].object);

		fputs(at ? "\n" : "", terminal->out);
		if (in_kernel)
			print_kernel_heading(terminal, list->trace);
		else
			terminal_print(terminal, TINT_BOLD, "Programs and libraries");
		fputs("\n\n", terminal->out);
		add_columns(&grid, list);
		for (; at < list->items.count &&
		       object_is_in_kernel(list->items.items[at].object) == in_kernel;
		     at++) {
			add_object(&grid, terminal, list, &list->items.items[at]);
			is_listed[list->items.items[at].id] = true;
		}
		grid_print(&grid, terminal);
	}
	print_mismatches(terminal, list->trace, is_listed);
}
