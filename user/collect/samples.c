/* Takes samples in, and keeps those that have to wait for a file in a bounded queue. */
#include "collect/state.h"

#define WAITING_BYTES_MAX (48 * MIB)

static struct pending pending_hold(const struct pending *pending)
{
	event_hold(&pending->event->event);
	thread_hold(pending->thread);
	space_hold(pending->space);
	space_hold(pending->kernel_space);
	jit_hold(pending->jit);
	return *pending;
}

static void pending_release(struct pending *pending)
{
	event_release(&pending->event->event);
	space_release(pending->space);
	space_release(pending->kernel_space);
	jit_release(pending->jit);
	thread_release(pending->thread);
}

static struct pending pending_of(struct collector *collector, const struct sample_event *event,
				 struct thread *thread)
{
	const struct process *process = thread->process;

	return pending_hold(&(struct pending){
		.sample = { .time = event->event.time, .weight = event->weight, .cpu = event->cpu },
		.event = event,
		.thread = thread,
		.space = process->space,
		.kernel_space = collector->kernel.space,
		.jit = process->jit,
		.has_user = (event->event.flags & EVENT_HAS_USER) &&
			    !(process->is_in_exec && (event->event.flags & EVENT_IN_KERNEL)),
		.is_unsure = collector->gap_start,
		.is_partial = process->is_partial,
	});
}

static size_t pending_size(const struct pending *pending)
{
	return pending->event->event.size + sizeof(*pending);
}

/* True when it is done with, and released. */
static bool try_to_write(struct collector *collector, struct pending *pending)
{
	if (collector_is_full(collector)) {
		collector->counters[COUNTER_OUT_OF_SCOPE] +=
			pending->event->event.type == EVENT_SAMPLE;
		pending->gate = NULL;
	} else {
		pending->gate = pending_resolve(collector, pending);
	}
	if (!pending->gate)
		pending_release(pending);
	return !pending->gate;
}

void samples_retry(struct collector *collector, size_t bytes_allowed)
{
	size_t kept = 0;

	vec_for_each(pending, &collector->waiting) {
		size_t size = pending_size(pending);

		/* The oldest go first, since what they wait for is the slowest. */
		pending->is_forced = collector->waiting_bytes > bytes_allowed;
		if ((pending->is_forced || !gate_is_closed(pending->gate)) &&
		    try_to_write(collector, pending))
			collector->waiting_bytes -= size;
		else
			collector->waiting.items[kept++] = *pending;
	}
	collector->waiting.count = kept;
}

static void submit(struct collector *collector, struct pending pending)
{
	if (try_to_write(collector, &pending))
		return;
	vec_push(&collector->waiting, pending);
	collector->waiting_bytes += pending_size(&pending);
	if (collector->waiting_bytes > WAITING_BYTES_MAX) {
		workers_collect(&collector->workers, collector);
		samples_retry(collector, SIZE_MAX);
		samples_retry(collector, WAITING_BYTES_MAX / 8 * 7);
	}
}

void samples_take(struct collector *collector, const struct event *event)
{
	const struct sample_event *sample = (const void *)event;
	struct thread *thread = thread_of(collector, &sample->task, sample->cpu);
	uint32_t opening = SAMPLE_SOURCE_OPENING(sample->source);

	thread->opening = thread->opening ?: opening;
	if (opening && thread->opening != opening) {
		collector->counters[COUNTER_OUT_OF_SCOPE]++;
		return;
	}

	if (!thread->exit_time)
		timeline_note_cpu_time(collector, thread, sample->cpu_time);

	struct pending pending = pending_of(collector, sample, thread);

	pending.sample.event = SAMPLE_SOURCE_EVENT(sample->source);
	submit(collector, pending);
}

void samples_forget_wait(struct thread *thread)
{
	AUTO_FREE struct pending *wait = TAKE(thread->wait);

	if (wait)
		pending_release(wait);
}

void samples_take_wait_stack(struct collector *collector, const struct event *event)
{
	const struct sample_event *sample = (const void *)event;
	struct thread *thread = thread_of(collector, &sample->task, sample->cpu);
	struct pending wait = pending_of(collector, sample, thread);

	samples_forget_wait(thread);
	wait.sample.event = collector->options.header.event_count - 1;
	thread->wait = xmemdup(&wait, sizeof(wait));
}

static void submit_wait(struct collector *collector, const struct pending *wait, uint32_t cpu,
			uint64_t end, uint64_t duration, enum sample_flags flags)
{
	if (!duration)
		return;

	struct pending pending = pending_hold(wait);

	pending.sample.time = end;
	pending.sample.weight = duration;
	pending.sample.cpu = cpu;
	pending.sample.flags = flags;
	submit(collector, pending);
}

void samples_take_wait_time(struct collector *collector, const struct event *event)
{
	const struct wait_event *time = (const void *)event;
	const struct thread *thread = table_get_pointer(&collector->threads, time->tid);

	/* A thread can still lose the CPU after its exit event. */
	if (!thread || !thread->wait) {
		collector->counters[COUNTER_LOST_WAITS] += !thread || !thread->exit_time;
		return;
	}
	submit_wait(collector, thread->wait, time->cpu, event->time - time->runnable, time->blocked,
		    0);
	submit_wait(collector, thread->wait, time->cpu, event->time, time->runnable,
		    SAMPLE_RUNNABLE);
}

void samples_end_scan(struct collector *collector, struct process *process)
{
	if (!process->scanning.is_busy)
		return;
	process->scanning = (struct gate){ 0 };
	/* Now, while the process still has the mappings that the scan found. */
	samples_retry(collector, SIZE_MAX);
}
