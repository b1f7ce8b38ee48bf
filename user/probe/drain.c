/* Empties the sample rings into the sink, and tells it how far all rings are known to be empty. */
#include <errno.h>
#include <sys/epoll.h>

#include "probe/state.h"

#define DRAIN_PRIORITY 1

/* An event is timed a moment before it shows in its ring. */
#define SLACK_NS (2 * NS_PER_MS)

/* A thread that has been stuck for this many ticks, on a process's lock say, is not waited for. */
#define PATIENCE_TICKS (3000 / DRAIN_INTERVAL_MS)

static void take_sample(const struct event *event, void *context)
{
	struct probe *probe = context;
	uint64_t source = 0;

	if (event->type == EVENT_SAMPLE)
		source = table_get(&probe->sources, ((const struct sample_event *)event)->source) -
			 1;
	probe->sink->take_sample(probe->sink, event, source);
}

/* True when every sample that had been written has been taken. */
static bool drain_rings(struct probe *probe)
{
	bool is_complete = true;

	pthread_mutex_lock(&probe->draining);
	probe_for_each_lane(lane, probe) {
		if (lane->has_samples)
			is_complete &= ring_drain(&lane->samples, take_sample, probe);
	}
	pthread_mutex_unlock(&probe->draining);
	return is_complete;
}

void drain_samples(void *probe)
{
	drain_rings(probe);
}

/* How far a thread that has reached `time` has to be waited for. */
static uint64_t heed(struct progress *progress, uint64_t time, uint64_t now)
{
	if (time > progress->time)
		*progress = (struct progress){ .time = time };
	else if (++progress->ticks_stuck > PATIENCE_TICKS)
		return now;
	return progress->time;
}

static uint64_t others_progress(struct probe *probe, uint64_t now)
{
	uint64_t least = heed(&probe->lifecycle_progress, probe->lifecycle_time, now);

	probe_for_each_lane(lane, probe) {
		uint64_t time = sideband_is_empty(lane) ? now : lane->sideband_time;

		time = heed(&lane->progress, time, now);
		least = MIN(least, time);
	}
	return MIN(least, now);
}

static void *run_drain(void *argument)
{
	struct probe *probe = argument;

	become_real_time(DRAIN_PRIORITY);
	while (!probe->is_stopping) {
		struct epoll_event ready[16];

		epoll_wait(probe->drain_epoll_fd, ready, ARRAY_SIZE(ready), DRAIN_INTERVAL_MS);

		uint64_t now = monotonic_ns();

		if (probe->sink->has_room(probe->sink, CLASS_SAMPLES)) {
			if (drain_rings(probe))
				probe->drained_until = now;
		}
		if (probe->sink->has_room(probe->sink, CLASS_LIFECYCLE))
			probe->sink->advance(probe->sink,
					     others_progress(probe, probe->drained_until) -
						     SLACK_NS);
	}
	return NULL;
}

/* Edge-triggered, since a ring counts as ready whenever it holds anything. */
struct error *wake_on(int epoll_fd, int fd)
{
	struct epoll_event interest = { .events = EPOLLIN | EPOLLET };

	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &interest))
		return error_errno(errno, "cannot wait on a ring");
	return NULL;
}

struct error *drain_add_lane(struct lane *lane)
{
	lane->has_samples = true;
	return wake_on(lane->probe->drain_epoll_fd, lane->samples_fd);
}

struct error *drain_start(struct probe *probe)
{
	probe->drained_until = monotonic_ns();
	probe->lifecycle_time = probe->drained_until;
	TRY(wake_on(probe->drain_epoll_fd, probe->stop_bell));
	TRY(thread_start("waybill-drain", run_drain, probe, &probe->drain_thread));
	probe->has_drain_thread = true;
	return NULL;
}
