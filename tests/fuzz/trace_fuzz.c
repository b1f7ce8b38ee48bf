/*
 * Reads a trace, and checks that its model is one that reports can rely on. An input that starts
 * with a zero is a list of chunks in the clear, which get their compression and checksums here.
 */
#include "base/cursor.h"
#include "base/io.h"
#include "fuzz.h"
#include "trace/chunk.h"
#include "trace/tally.h"

/* For each chunk: a byte each of recording, segment, number and flags, and a size of two. */
static void pack_chunks(struct cursor input, struct buffer *file)
{
	static struct chunk_codec codec;

	for (size_t count = 0; cursor_left(&input) && count < 64; count++) {
		struct chunk_header header = { .recording.bytes[0] = cursor_u8(&input) };

		header.segment = cursor_u8(&input);
		header.number = cursor_u8(&input);
		header.flags = cursor_u8(&input);

		size_t size = cursor_u16(&input);
		struct buffer records = { .size = MIN(size, cursor_left(&input)) };

		records.data = (uint8_t *)cursor_take(&input, records.size);
		chunk_pack(&codec, header, &records, NULL, 0);
		buffer_append(file, codec.bytes.data, codec.bytes.size);
	}
}

static void check_frames(struct trace *trace)
{
	for (uint32_t id = 1; id < trace->frames.count; id++) {
		const struct trace_frame *frame = &trace->frames.items[id];
		const struct trace_symbol *symbol = &trace->symbols.items[frame->symbol];
		uint64_t offset = frame->offset - !!(frame->flags & FRAME_RETURN);

		REQUIRE(frame->region < trace->regions.count &&
			frame->symbol < trace->symbols.count);
		REQUIRE(!trace->objects.items[trace_frame_object(trace, id)].united_with);
		REQUIRE(frame->first_line + frame->line_count <= trace->lines.count);
		REQUIRE(!frame->symbol || (symbol->region == frame->region &&
					   offset - symbol->record.start < symbol->record.size));
		REQUIRE(trace_frame_name(trace, id));
	}
}

static void check_tasks(const struct trace *trace)
{
	vec_for_each(thread, &trace->threads)
		REQUIRE(thread->process < trace->processes.count &&
			thread->cgroup < trace->cgroups.count);
	vec_for_each(process, &trace->processes) {
		size_t depth = 0;

		for (uint32_t at = process->parent; at; at = trace->processes.items[at].parent)
			REQUIRE(++depth < trace->processes.count);
	}
	vec_for_each(mapping, &trace->mappings)
		REQUIRE(mapping->process < trace->processes.count &&
			!trace->objects.items[mapping->object].united_with);
}

static void check_samples(const struct trace *trace, const struct tally *tally)
{
	uint64_t tallied = 0, stored = 0, in_objects = 0;

	for (uint32_t id = 1; id < trace->stacks.count; id++)
		REQUIRE(trace->stacks.items[id].callers < id && trace->stacks.items[id].frame &&
			trace->stacks.items[id].frame < trace->frames.count);
	vec_for_each(entry, &tally->entries) {
		REQUIRE(entry->stack < trace->stacks.count && entry->thread < trace->threads.count);
		REQUIRE(entry->event < trace->events.count && entry->end < STACK_END_COUNT);
		tallied += entry->samples;
	}
	vec_for_each(recording, &trace->recordings)
		stored += recording->samples;
	vec_for_each(object, &trace->objects)
		in_objects += object->samples;
	REQUIRE(tallied == stored && in_objects == stored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_BUFFER struct buffer file = { 0 };
	CLEANUP(tally_deinit) struct tally tally = { 0 };
	CLEANUP(trace_deinit) struct trace trace;

	if (size && !data[0])
		pack_chunks(cursor_over(data + 1, size - 1), &file);
	else
		buffer_append(&file, data, size);

	AUTO_CLOSE int fd = memory_file(file.data, file.size);

	trace_init(&trace);
	lseek(fd, 0, SEEK_SET);
	if (failed(trace_read(fd, "input",
			      &(struct read_options){ NULL, tally_visit, &tally, true }, &trace)))
		return 0;
	check_frames(&trace);
	check_tasks(&trace);
	check_samples(&trace, &tally);
	return 0;
}
