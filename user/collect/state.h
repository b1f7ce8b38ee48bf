/* What the collector's parts share. Unless it says otherwise, all of it belongs to one thread. */
#pragma once

#include "collect/collector.h"
#include "collect/kernel.h"
#include "collect/pending.h"
#include "collect/queue.h"

struct embedding {
	struct object *object;
	int fd;
	uint64_t offset, size;
};

struct collector {
	struct collector_options options;
	struct reader reader;
	bool is_arm64;
	struct queue queue;
	struct workers workers;
	struct workers searchers; /* for what nobody waits for */

	/* Shared with the caller's thread. */
	pthread_t thread;
	bool has_thread;
	pthread_mutex_t writing; /* held while the collector's thread works */
	atomic_bool is_closing, is_hurried, wants_to_stop;
	_Atomic uint64_t end_time, samples_so_far, waits_so_far, size_so_far, lost_so_far;

	struct writer *writer;
	struct error *failure;
	uint64_t segment, segment_start, last_flush, last_sweep;
	uint64_t counters[COUNTER_COUNT]; /* our own; the summary has what the trace has so far */
	VEC(const char *) notes;
	VEC(struct embedding) embedding;
	struct table embedded;

	/* The timeline, as of `now`. */
	uint64_t now, last_serial;
	struct table processes, threads, cgroups, files, objects;
	struct kernel kernel;
	uint64_t gap_start;  /* since when events may be missing, or 0 */
	uint64_t scan_start; /* of a full scan during which nothing was lost, or 0 */
	bool is_in_full_scan;

	VEC(struct pending) waiting;
	size_t waiting_bytes;
	struct stack_room *room;

	struct collector_summary summary;
	struct table tallies;
	struct arena strings;
};

static inline bool is_stated(const struct collector *collector, const struct stated *stated)
{
	return stated->segment == collector->segment;
}

static inline struct stated stated_now(const struct collector *collector, uint32_t id)
{
	return (struct stated){ collector->segment, id };
}

/* segments.c: when to flush, when to start a segment, and when the trace has reached its size. */
void segments_flush(struct collector *collector);
void segments_start_next(struct collector *collector);
void segments_tick(struct collector *collector);
void segments_finish(struct collector *collector);
bool collector_has_room(struct collector *collector, size_t size);
bool collector_has_margin(const struct collector *collector); /* for what can be left out */
bool collector_is_full(struct collector *collector);

/* timeline.c */
void timeline_take(struct collector *collector, const struct event *event);
void timeline_note_cpu_time(struct collector *collector, struct thread *thread, uint64_t total);
void timeline_close_gap(struct collector *collector);
void timeline_state_due(struct collector *collector);
void timeline_restate(struct collector *collector);

/* samples.c */
void samples_take(struct collector *collector, const struct event *event);
void samples_take_wait_stack(struct collector *collector, const struct event *event);
void samples_take_wait_time(struct collector *collector, const struct event *event);
void samples_forget_wait(struct thread *thread);
void samples_end_scan(struct collector *collector, struct process *process);

/* Writes those that need wait no longer, and as many more as lie past `bytes_allowed`. */
void samples_retry(struct collector *collector, size_t bytes_allowed);

/* names.c. A symbol's start is an offset in the region. */
bool names_find(const struct object *object, const struct region *region, uint64_t offset,
		struct symbol_record *symbol);
uint32_t names_frame(struct collector *collector, const struct frame *frame, uint64_t time);

/* Whether a sample's leaf has a name. If not, it is counted, in case it gets one. */
bool names_count_leaf(const struct frame *frame, uint64_t time);
void names_settle_due(struct collector *collector, struct object *object);
void names_forget_due(struct object *object);

/* Lets the stripped objects with this one's code borrow the names of the one that is not. */
void names_match_twins(struct collector *collector, const struct object *object);

/* embed.c */
void embed_start(struct collector *collector, struct object *object);
void embed_step(struct collector *collector);
void embed_deinit(struct collector *collector);

/* summary.c */
void summary_add_sample(struct collector *collector, const struct pending *pending,
			struct object *leaf, bool is_named, struct object *outermost);
void summary_add_map(struct collector *collector, struct object *jit, const char *process);
void summary_name_late(struct collector *collector, struct object *object, uint64_t samples);
void summary_add_mismatch(struct collector *collector, const struct object *module,
			  struct mismatch_record file);
