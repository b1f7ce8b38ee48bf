/*
 * Opens the perf events of a recording: samplers, which run the BPF program, and watchers, which
 * write side-band records. Samplers are on CPUs, with the scope kept by the tasks' marks: an event
 * on a task starts a new period in each child, and so never samples a brief one. A command's or a
 * process's watchers are on its tasks and are inherited, so that no other's mappings wake us.
 */
#include <errno.h>
#include <sys/ioctl.h>

#include "probe/machine.h"
#include "probe/state.h"

/* Past this many, one watcher on each CPU serves in place of one on each thread and CPU. */
#define TASK_WATCHERS_MAX 4096
#define FAST_FREQUENCY 2000
#define THREAD_LISTINGS_MAX 16

struct place {
	int pid, cpu; /* as perf_event_open() takes them */
	unsigned long flags;
};

static struct error *open_watcher(struct lane *lane, const struct perf_event_attr *attributes,
				  struct place place, fd_list *fds)
{
	AUTO_CLOSE int fd = perf_open(attributes, place.pid, lane->cpu, place.flags);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, lane->sideband_fd))
		return perf_open_error(errno, "a side-band event", lane->cpu);
	vec_push(fds, take_fd(&fd));
	return NULL;
}

/*
 * Some samplers go on the tasks all the same, as they would cost the rest of the machine too much:
 * fast ones, which miss few tasks anyway, and those that run at each fault or switch.
 */
static bool goes_on_tasks(const struct probe *probe, const struct event_spec *event)
{
	const struct event_record *record = &event->record;

	if (probe->settings.watch != WATCH_TASKS || probe->has_left_tasks)
		return false;
	if (record->unit == UNIT_CPU_NS && record->period)
		return record->period < NS_PER_SECOND / FAST_FREQUENCY;
	return record->frequency > FAST_FREQUENCY ||
	       (record->unit != UNIT_CPU_NS && event->attributes.type == PERF_TYPE_SOFTWARE);
}

/* `opening` is 0 on a CPU, and else numbers the task. */
static struct error *open_samplers(struct probe *probe, struct place place, uint32_t opening,
				   fd_list *fds)
{
	const struct probe_options *options = &probe->options;

	for (size_t i = 0; i < options->event_count; i++) {
		struct perf_event_attr attributes = options->events[i].attributes;
		uint64_t id;

		if (goes_on_tasks(probe, &options->events[i]) != (opening != 0))
			continue;
		/* A CPU that idles has no tick, and the kernel throttles after so many samples a
		 * tick. */
		attributes.exclude_idle =
			options->scope != SCOPE_MACHINE && attributes.type == PERF_TYPE_SOFTWARE;
		attributes.inherit = opening && options->scope != SCOPE_THREADS;

		AUTO_CLOSE int fd = perf_open(&attributes, place.pid, place.cpu, place.flags);

		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &id) ||
		    ioctl(fd, PERF_EVENT_IOC_SET_BPF, probe->programs.sampler_fd))
			return perf_open_error(errno, options->events[i].record.name, place.cpu);
		pthread_mutex_lock(&probe->draining);
		table_insert(&probe->sources, id)->value = SAMPLE_SOURCE(i, opening) + 1;
		pthread_mutex_unlock(&probe->draining);
		vec_push(fds, take_fd(&fd));
	}
	return NULL;
}

static bool is_sampled_cpu(const struct probe *probe, int cpu)
{
	return !probe->options.cpus.count || number_list_has(&probe->options.cpus, cpu);
}

static struct error *open_on_cpu(struct lane *lane)
{
	struct probe *probe = lane->probe;
	enum scope_kind scope = probe->options.scope;
	struct place place = { .pid = -1, .cpu = lane->cpu };
	struct perf_event_attr whole_cpu =
		sideband_attributes(scope == SCOPE_MACHINE || probe->watches_whole_cpus);
	struct perf_event_attr mappings = sideband_attributes(true);

	/* Whoever loads a BPF program, it can run in our targets. */
	whole_cpu.ksymbol = 1;
	TRY(open_watcher(lane, &whole_cpu, place, &lane->watchers));
	if (scope == SCOPE_CGROUP && !probe->watches_whole_cpus) {
		place = (struct place){ probe->options.cgroup_fd, lane->cpu, PERF_FLAG_PID_CGROUP };
		TRY(open_watcher(lane, &mappings, place, &lane->watchers));
	}
	if (is_sampled_cpu(probe, lane->cpu))
		TRY(open_samplers(probe, place, 0, &lane->samplers));
	return NULL;
}

static bool is_sampled_thread(const struct probe *probe, uint32_t tid)
{
	return probe->options.scope != SCOPE_THREADS || number_list_has(&probe->options.ids, tid);
}

static struct error *open_on_thread(struct probe *probe, uint32_t tid)
{
	struct perf_event_attr mappings = sideband_attributes(true);
	struct place place = { .pid = (int)tid, .cpu = -1 };
	uint32_t opening = ++probe->openings;

	programs_mark(&probe->programs, tid, MARK_WATCHED);
	mappings.inherit = 1;
	probe_for_each_lane(lane, probe) {
		if (!probe->watches_whole_cpus)
			TRY(open_watcher(lane, &mappings, place, &probe->task_watchers));
	}
	if (!is_sampled_thread(probe, tid))
		return NULL;
	if (probe->options.scope == SCOPE_COMMAND)
		probe->programs.state->awaited_pid = tid;
	else
		programs_mark(&probe->programs, tid, MARK_SAMPLED);
	if (!probe->options.cpus.count)
		return open_samplers(probe, place, opening, &probe->task_samplers);
	vec_for_each(cpu, &probe->options.cpus) {
		place.cpu = (int)*cpu;
		TRY(open_samplers(probe, place, opening, &probe->task_samplers));
	}
	return NULL;
}

/* Any thread of a process can change its mappings, so all are watched even if few are sampled. */
static number_list list_target_threads(const struct probe *probe)
{
	number_list tids = { 0 };

	vec_for_each(id, &probe->options.ids)
		list_threads(*id, &tids);
	return tids;
}

/* A thread born meanwhile may or may not have inherited its events, so it gets its own too. */
static struct error *open_on_threads(struct probe *probe)
{
	CLEANUP(table_deinit) struct table opened = { 0 };
	size_t known = SIZE_MAX;

	for (int round = 0; round < THREAD_LISTINGS_MAX && known != opened.count; round++) {
		AUTO_FREE number_list tids = list_target_threads(probe);

		known = opened.count;
		vec_for_each(tid, &tids) {
			if (table_insert(&opened, *tid)->value++)
				continue;

			AUTO(error_destroy) struct error *error = open_on_thread(probe, *tid);

			if (error && error->number != ESRCH)
				return TAKE(error);
		}
	}
	return NULL;
}

/* Where the perf_event controller is bound to cgroup v1, or not built, BPF alone keeps the scope.
 */
static bool perf_knows_cgroup(const struct probe *probe)
{
	struct perf_event_attr attributes = sideband_attributes(false);
	AUTO_CLOSE int fd = perf_open(&attributes, probe->options.cgroup_fd, sched_getcpu(),
				      PERF_FLAG_PID_CGROUP);

	return fd >= 0;
}

static struct error *open_all(struct probe *probe)
{
	AUTO_FREE number_list tids = list_target_threads(probe);
	AUTO_FREE number_list online = { 0 };

	TRY(machine_cpus("online", &online));
	if (probe->options.scope == SCOPE_CGROUP)
		probe->watches_whole_cpus = !perf_knows_cgroup(probe);
	else
		probe->watches_whole_cpus = tids.count * online.count > TASK_WATCHERS_MAX;
	probe_for_each_lane(lane, probe) {
		if (number_list_has(&online, lane->cpu))
			TRY(open_on_cpu(lane));
	}
	TRY(open_on_threads(probe));
	probe->programs.state->has_task_events =
		probe->task_watchers.count || probe->task_samplers.count;
	probe->is_watching = true;
	return NULL;
}

struct error *perf_events_open(struct probe *probe)
{
	pthread_mutex_lock(&probe->opening);

	struct error *error = open_all(probe);

	pthread_mutex_unlock(&probe->opening);
	return error;
}

static void switch_all(const fd_list *fds, bool on)
{
	vec_for_each(fd, fds)
		ioctl(*fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void perf_events_switch(struct probe *probe, bool on)
{
	pthread_mutex_lock(&probe->opening);
	probe->is_sampling = on;
	switch_all(&probe->task_samplers, on);
	probe_for_each_lane(lane, probe)
		switch_all(&lane->samplers, on);
	pthread_mutex_unlock(&probe->opening);
}

static void reopen_on_cpu(struct lane *lane)
{
	perf_events_close(&lane->samplers);
	perf_events_close(&lane->watchers);
	if (failed(open_on_cpu(lane)))
		perf_events_close(&lane->watchers);
	else
		switch_all(&lane->samplers, lane->probe->is_sampling);
}

void perf_events_leave_tasks(struct probe *probe, uint64_t since)
{
	pthread_mutex_lock(&probe->opening);
	if (!probe->has_left_tasks) {
		probe->has_left_tasks = probe->watches_whole_cpus = true;
		probe->programs.state->has_task_events = false;
		probe_for_each_lane(lane, probe)
			reopen_on_cpu(lane);
		perf_events_close(&probe->task_samplers);
		perf_events_close(&probe->task_watchers);
		lifecycle_report_gap(probe, since);
	}
	pthread_mutex_unlock(&probe->opening);
}

void perf_events_close(fd_list *fds)
{
	vec_for_each(fd, fds)
		close_fd(fd);
	vec_deinit(fds);
}

/* An event whose CPU has been offline stays dead, and the one sign is that its clock has stopped.
 */
static bool events_are_alive(struct lane *lane)
{
	struct {
		uint64_t count, time_enabled;
	} reading;

	if (!lane->watchers.count ||
	    read(lane->watchers.items[0], &reading, sizeof(reading)) != sizeof(reading) ||
	    reading.time_enabled == lane->time_enabled)
		return false;
	lane->time_enabled = reading.time_enabled;
	return true;
}

void perf_events_revive(struct lane *lane)
{
	struct probe *probe = lane->probe;

	/* The lane has pins to take, so it does not wait while a thousand threads are opened. */
	if (pthread_mutex_trylock(&probe->opening))
		return;
	if (probe->is_watching && !events_are_alive(lane)) {
		reopen_on_cpu(lane);
		/* It has run unwatched since it came back. */
		if (lane->watchers.count)
			lifecycle_report_gap(probe, monotonic_ns());
	}
	pthread_mutex_unlock(&probe->opening);
}
