/* One thread for each CPU. A mapping wakes it there at once, ahead of the process that made it. */
#include <bpf/bpf.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>

#include "probe/state.h"

#define CPU_CHECK_MS 250
#define LANE_PRIORITY 2

/* Without the right to, we still work, and miss more of the shortest-lived files. */
void become_real_time(int priority)
{
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = priority });
}

static void move_to_own_cpu(const struct lane *lane)
{
	size_t size = CPU_ALLOC_SIZE(lane->cpu + 1);
	AUTO_FREE cpu_set_t *set = xcalloc(size, 1);

	CPU_SET_S(lane->cpu, size, set);
	sched_setaffinity(0, size, set);
}

static struct error *add_sample_ring(struct lane *lane)
{
	uint32_t size = lane->probe->settings.sample_ring_size;

	lane->samples_fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "samples", 0, 0, size, NULL);
	if (lane->samples_fd < 0 ||
	    bpf_map_update_elem(lane->probe->sample_rings_fd, &lane->cpu, &lane->samples_fd, 0))
		return error_errno(errno, "cannot make the sample ring of CPU %d", lane->cpu);
	TRY(ring_init(lane->samples_fd, size, &lane->samples));
	return drain_add_lane(lane);
}

static void follow_sideband(struct lane *lane)
{
	struct probe *probe = lane->probe;
	struct pollfd waits[] = { { lane->sideband_fd, POLLIN, 0 },
				  { probe->stop_bell, POLLIN, 0 } };
	uint64_t next_check = 0;

	while (!probe->is_stopping) {
		bool is_behind = !sideband_is_empty(lane);

		poll(waits, ARRAY_SIZE(waits), is_behind ? DRAIN_INTERVAL_MS : CPU_CHECK_MS);
		sideband_drain(lane);
		if (monotonic_ns() < next_check)
			continue;
		next_check = monotonic_ns() + CPU_CHECK_MS * NS_PER_MS;
		perf_events_revive(lane);
		move_to_own_cpu(lane);
	}
	sideband_drain(lane);
}

/* Each ring waits for an RCU grace period, side by side with the other lanes and the verifier. */
static void *run_lane(void *argument)
{
	struct lane *lane = argument;
	struct error *failure = lane->failure = sideband_open_ring(lane) ?: add_sample_ring(lane);

	move_to_own_cpu(lane);
	become_real_time(LANE_PRIORITY);
	sem_post(&lane->ready);
	if (!failure)
		follow_sideband(lane);
	return NULL;
}

struct error *lane_start(struct probe *probe, int cpu)
{
	struct lane *lane = NEW(struct lane);

	*lane = (struct lane){ .probe = probe,
			       .cpu = cpu,
			       .samples_fd = -1,
			       .sideband_fd = -1,
			       .sideband_time = monotonic_ns() };
	sem_init(&lane->ready, 0, 0);

	struct error *error = thread_start("waybill-pin", run_lane, lane, &lane->thread);

	if (error) {
		lane_destroy(lane);
		return error;
	}
	lane->has_thread = true;
	probe->lanes[cpu] = lane;
	return NULL;
}

struct error *lane_await(struct lane *lane)
{
	TEMP_FAILURE_RETRY(sem_wait(&lane->ready));
	return TAKE(lane->failure);
}

void lane_destroy(struct lane *lane)
{
	perf_events_close(&lane->samplers);
	perf_events_close(&lane->watchers);
	if (lane->sideband)
		munmap(lane->sideband, getpagesize() + lane->sideband_size);
	close_fd(&lane->sideband_fd);
	ring_deinit(&lane->samples);
	close_fd(&lane->samples_fd);
	error_destroy(lane->failure);
	free(lane);
}
