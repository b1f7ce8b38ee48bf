/* Paces the trace: its chunks, its segments and its end. */
#include "collect/state.h"

/* With the time that events take to get here, a killed recorder loses under a second. */
#define FLUSH_NS (400 * NS_PER_MS)
#define SEGMENT_NS (10 * NS_PER_SECOND)
#define SEGMENTS_KEPT 8 /* with --keep-last, at least */

/* What --max-size leaves for the sample in hand, and for the trace's end. */
#define SIZE_MARGIN_MOST (64 * KIB)
#define SIZE_MARGIN_LEAST KIB

static void keep_failure(struct collector *collector, struct error *error)
{
	if (collector->failure)
		error_destroy(error);
	else
		collector->failure = error;
	if (collector->failure)
		collector->wants_to_stop = true;
	collector->size_so_far = output_size(collector->options.output);
	collector->last_flush = monotonic_ns();
}

static void state_counters(struct collector *collector)
{
	uint64_t totals[COUNTER_COUNT], *stated = collector->summary.counters;

	memcpy(totals, collector->counters, sizeof(totals));
	collector->reader.source->count(collector->reader.source, totals);
	for (int i = 0; i < COUNTER_COUNT; i++) {
		if (totals[i] <= stated[i])
			continue;
		writer_count(collector->writer, i, totals[i] - stated[i]);
		stated[i] = totals[i];
	}
	collector->lost_so_far = stated[COUNTER_LOST_SAMPLES] + stated[COUNTER_LOST_WAITS];
}

/* The part of a gap that is over goes into the trace now, in case the rest never does. */
static void state_progress(struct collector *collector)
{
	state_counters(collector);
	processes_restate_cpu_times(collector);
	if (collector->gap_start) {
		timeline_close_gap(collector);
		collector->gap_start = collector->now;
	}
}

void segments_flush(struct collector *collector)
{
	state_progress(collector);
	keep_failure(collector, writer_flush(collector->writer, collector->now));
}

void segments_start_next(struct collector *collector)
{
	state_progress(collector);
	keep_failure(collector, writer_next_segment(collector->writer, collector->now));
	collector->segment = writer_segment(collector->writer);
	collector->segment_start = collector->now;
	if (!collector->options.keep_last)
		return;
	/* This may come to be the first segment there is. */
	timeline_restate(collector);
	vec_for_each(note, &collector->notes)
		writer_note(collector->writer, *note);
}

static uint64_t segment_duration(const struct collector *collector)
{
	uint64_t share = collector->options.keep_last / SEGMENTS_KEPT;

	return share ? MAX(MIN(share, SEGMENT_NS), FLUSH_NS) : SEGMENT_NS;
}

void segments_tick(struct collector *collector)
{
	uint64_t age = collector->now - collector->segment_start,
		 duration = segment_duration(collector);

	if (collector->summary.reached_max_size)
		return;
	/* Samples that wait would land in the next segment, out of order; that is the last resort.
	 */
	if (writer_segment_is_full(collector->writer) ||
	    age > (collector->waiting.count ? 2 * duration : duration))
		segments_start_next(collector);
	else if (monotonic_ns() - collector->last_flush > FLUSH_NS)
		segments_flush(collector);
}

void segments_finish(struct collector *collector)
{
	state_counters(collector);
	timeline_close_gap(collector);
	keep_failure(collector, writer_finish(collector->writer, collector->now));
}

static bool fits(const struct collector *collector, size_t size, int margins)
{
	uint64_t limit = collector->options.max_size;
	uint64_t margin = MAX(MIN(limit / 16, SIZE_MARGIN_MOST), SIZE_MARGIN_LEAST);

	return !limit || output_size(collector->options.output) +
					 writer_pending_size(collector->writer) + size +
					 margins * margin <=
				 limit;
}

bool collector_has_margin(const struct collector *collector)
{
	return fits(collector, 0, 2);
}

bool collector_has_room(struct collector *collector, size_t size)
{
	if (collector->summary.reached_max_size)
		return false;
	if (fits(collector, size, 1))
		return true;
	/* What is pending shrinks when it is compressed. */
	segments_flush(collector);
	return fits(collector, size, 2);
}

bool collector_is_full(struct collector *collector)
{
	if (collector_has_room(collector, 0))
		return false;
	collector->summary.reached_max_size = true;
	collector->wants_to_stop = true;
	return true;
}
