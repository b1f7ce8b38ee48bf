/* Turns perf's side-band records into events: they time each mapping, exec and BPF program. */
#include <errno.h>
#include <sys/mman.h>
#include <time.h>

#include "base/cursor.h"
#include "probe/state.h"

#define RING_SIZE (512 * KIB) /* what perf_event_mlock_kb grants any user */
#define SMALLEST_RING (32 * KIB)
#define LONGEST_RECORD (8 * KIB)

struct perf_event_attr sideband_attributes(bool with_mappings)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.mmap = with_mappings,
		.mmap2 = with_mappings,
		.comm = with_mappings,
		.comm_exec = with_mappings,
	};
}

/* The ring belongs to an idle event on our own task, which outlives targets and offline CPUs. */
struct error *sideband_open_ring(struct lane *lane)
{
	struct perf_event_attr attributes = sideband_attributes(false);
	size_t page = getpagesize();

	attributes.disabled = 1;
	attributes.watermark = 1;
	attributes.wakeup_watermark = 1;
	lane->sideband_fd = perf_open(&attributes, getpid(), lane->cpu, 0);
	if (lane->sideband_fd < 0)
		return perf_open_error(errno, "a side-band event", lane->cpu);
	for (size_t size = RING_SIZE; size >= MAX(SMALLEST_RING, page); size /= 2) {
		void *ring = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED,
				  lane->sideband_fd, 0);

		if (ring != MAP_FAILED) {
			lane->sideband = ring;
			lane->sideband_size = size;
			return NULL;
		}
	}
	return error_hint(error_errno(errno, "cannot map the side-band ring of CPU %d", lane->cpu),
			  "raise `ulimit -l`");
}

static bool is_wanted(const struct probe *probe, uint32_t tid)
{
	return tid && (!probe->watches_whole_cpus || programs_is_watched(&probe->programs, tid));
}

static void take_mapping(struct probe *probe, struct cursor *record, uint64_t time)
{
	struct map_event map = { .event = { time, sizeof(map), EVENT_MAP, 0 } };
	struct mapped_file file = { .time = time };

	map.pid = cursor_u32(record);
	file.tid = map.tid = cursor_u32(record);
	file.start = map.start = cursor_u64(record);
	file.end = map.end = map.start + cursor_u64(record);
	map.offset = cursor_u64(record);
	file.device = cursor_u32(record) << 20;
	file.device |= cursor_u32(record);
	file.inode = cursor_u64(record);
	file.generation = cursor_u64(record);
	cursor_take(record, sizeof(uint32_t)); /* protection */
	file.is_shared = cursor_u32(record) & MAP_SHARED;
	file.path = cursor_string(record);
	if (record->failed || !is_wanted(probe, map.tid))
		return;
	/* A path that is too long comes with no numbers. */
	if (file.device || file.inode || strcmp(file.path, "//toolong") == 0)
		map.pin = pins_take_mapped(probe->pins, &file);
	else
		map.root = pins_take_root(probe->pins, map.tid);
	if (!map.pin && strcmp(file.path, "[vdso]") == 0)
		map.event.flags |= EVENT_VDSO;
	probe->sink->take(probe->sink, &map.event);
}

static void take_exec(struct probe *probe, struct cursor *record, uint64_t time)
{
	uint32_t pid = cursor_u32(record), tid = cursor_u32(record);

	if (is_wanted(probe, tid))
		emit_notice(probe, EVENT_NEW_IMAGE, time, pid, tid);
}

static void take_code(struct probe *probe, struct cursor *record, uint64_t time)
{
	struct code_event code = { .event = { time, sizeof(code), EVENT_CODE_LOAD, 0 } };

	code.text.start = cursor_u64(record);
	code.text.size = cursor_u32(record);
	cursor_take(record, sizeof(uint16_t)); /* its kind */
	if (cursor_u16(record) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		code.event.type = EVENT_CODE_FREE;
	snprintf(code.name, sizeof(code.name), "%s", cursor_string(record));
	probe->sink->take(probe->sink, &code.event);
}

static void take_record(struct lane *lane, const struct perf_event_header *header)
{
	struct cursor record = cursor_over(header + 1, header->size - sizeof(*header));
	struct cursor tail = cursor_from(record, cursor_left(&record) - sizeof(uint64_t));
	uint64_t time = cursor_u64(&tail);

	if (header->type == PERF_RECORD_MMAP2) {
		take_mapping(lane->probe, &record, time);
	} else if (header->type == PERF_RECORD_COMM) {
		if (header->misc & PERF_RECORD_MISC_COMM_EXEC)
			take_exec(lane->probe, &record, time);
	} else if (header->type == PERF_RECORD_KSYMBOL) {
		take_code(lane->probe, &record, time);
	} else if (header->type == PERF_RECORD_LOST) {
		cursor_take(&record, sizeof(uint64_t)); /* the event's id */
		lane->probe->lost_events += cursor_u64(&record);
	}
	lane->sideband_time = time;
}

static uint64_t ring_head(const struct lane *lane)
{
	return __atomic_load_n(&lane->sideband->data_head, __ATOMIC_ACQUIRE);
}

bool sideband_is_empty(const struct lane *lane)
{
	return !lane->has_samples ||
	       ring_head(lane) == __atomic_load_n(&lane->sideband->data_tail, __ATOMIC_ACQUIRE);
}

/* Gives the record's size. */
static size_t take_record_at(struct lane *lane, uint64_t position)
{
	const uint8_t *data = (const uint8_t *)lane->sideband + getpagesize();
	size_t at = position & (lane->sideband_size - 1), before_wrap = lane->sideband_size - at;
	const struct perf_event_header *header = (const void *)(data + at);
	size_t size = header->size;

	if (size <= before_wrap) {
		take_record(lane, header);
		return size;
	}

	AUTO_FREE uint8_t *joined = xmalloc(size);

	memcpy(joined, header, before_wrap);
	memcpy(joined + before_wrap, data, size - before_wrap);
	take_record(lane, (const void *)joined);
	return size;
}

void sideband_drain(struct lane *lane)
{
	struct probe *probe = lane->probe;
	uint64_t tail = lane->sideband->data_tail, full_at = 0;

	while (tail != ring_head(lane) && (probe->is_stopping || full_at ||
					   probe->sink->has_room(probe->sink, CLASS_LIFECYCLE))) {
		tail += take_record_at(lane, tail);
		/*
		 * The kernel admits a loss only with the next record that fits, which is too late
		 * for the samples in between. A full ring has to count as one.
		 */
		if (!full_at && ring_head(lane) - lane->sideband->data_tail >
					lane->sideband_size - LONGEST_RECORD)
			full_at = ring_head(lane);
		if (tail == full_at) {
			lifecycle_report_gap(probe, lane->sideband_time);
			full_at = 0;
		}
		__atomic_store_n(&lane->sideband->data_tail, tail, __ATOMIC_RELEASE);
	}
}
