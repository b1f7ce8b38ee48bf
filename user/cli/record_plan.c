/* Checks record's flags against each other and the machine, before anything is started. */
#include <inttypes.h>
#include <sys/utsname.h>

#include "base/id.h"
#include "base/table.h"
#include "cli/record.h"
#include "probe/machine.h"

/* Primes, so that sampling does not fall into step with a program's own timers. */
#define TARGET_FREQUENCY 997
#define MACHINE_FREQUENCY 99

#define CLOCK_PERIOD_MIN 10000
#define EVENTS_MAX 64
#define SMALLEST_MAX_SIZE (8 * KIB)
#define LARGEST_RING (1024 * MIB)

static struct error *check_flags(const struct record_flags *flags)
{
	int targets = flags->all + !!flags->pids.count + !!flags->tids.count + !!flags->cgroup +
		      !!flags->container;

	if (targets > 1)
		return error_usage("give only one of -a, -p, -t, -G and --container");
	if (flags->frequency && flags->period)
		return error_usage("give either -F or -c, not both");
	if (flags->keep_last && flags->embed)
		return error_usage(
			"--embed cannot go with --keep-last, which drops what was written first");
	if (flags->events.count > EVENTS_MAX)
		return error_usage("at most %d events can be recorded at once", EVENTS_MAX);
	if (flags->max_size && flags->max_size < SMALLEST_MAX_SIZE)
		return error_usage("--max-size must be at least %s",
				   format_size(SMALLEST_MAX_SIZE).text);
	if (flags->ring_size > LARGEST_RING)
		return error_usage("--ring-size can be at most %s", format_size(LARGEST_RING).text);
	return NULL;
}

static enum scope_kind scope_of(const struct record_flags *flags, bool has_command)
{
	if (flags->pids.count)
		return SCOPE_PROCESSES;
	if (flags->tids.count)
		return SCOPE_THREADS;
	if (flags->cgroup || flags->container)
		return SCOPE_CGROUP;
	return has_command && !flags->all ? SCOPE_COMMAND : SCOPE_MACHINE;
}

static struct error *find_targets(struct record_plan *plan)
{
	vec_for_each(id, &plan->flags->pids) {
		uint32_t pid = live_process_of(*id);

		if (!pid)
			return error_new("cannot record PID %u: no such process", *id);
		if (!number_list_has(&plan->ids, pid))
			vec_push(&plan->ids, pid);
	}
	vec_for_each(tid, &plan->flags->tids) {
		if (!process_of_live_thread(*tid))
			return error_new("cannot record thread %u: no such thread", *tid);
		vec_push(&plan->ids, *tid);
	}
	return NULL;
}

static struct error *check_cpus(const number_list *cpus)
{
	AUTO_FREE number_list present = { 0 };

	if (!cpus->count)
		return NULL;
	TRY(machine_cpus("present", &present));
	vec_for_each(cpu, cpus) {
		if (!number_list_has(&present, *cpu))
			return error_hint(error_usage("there is no CPU %u", *cpu),
					  "this machine's last is %u", *vec_last(&present));
	}
	return NULL;
}

static uint64_t choose_frequency(struct record_plan *plan)
{
	const struct record_flags *flags = plan->flags;
	uint64_t usual = plan->scope == SCOPE_MACHINE ? MACHINE_FREQUENCY : TARGET_FREQUENCY;
	uint64_t wanted = flags->period ? 0 : flags->frequency ?: usual;
	uint64_t most = kernel_setting("perf_event_max_sample_rate", (long)wanted);

	if (wanted <= most)
		return wanted;
	vec_push(&plan->notes, xasprintf("sampling at %" PRIu64 " Hz, the most that "
					 "kernel.perf_event_max_sample_rate allows",
					 most));
	return most;
}

static struct error *add_event(struct record_plan *plan, const char *name, uint64_t frequency)
{
	struct event_spec spec;

	vec_for_each(known, &plan->events) {
		if (strcmp(known->record.name, name) == 0)
			return NULL;
	}
	TRY(event_spec_parse(name, &spec));
	/* The kernel would sample less often than that, and still give each sample that weight. */
	if (spec.record.unit == UNIT_CPU_NS && !frequency && plan->flags->period < CLOCK_PERIOD_MIN)
		return error_usage("%s counts nanoseconds, so -c must be at least %d", name,
				   CLOCK_PERIOD_MIN);
	event_spec_set_rate(&spec, frequency, plan->flags->period);
	vec_push(&plan->events, spec);
	return NULL;
}

static struct error *add_default_event(struct record_plan *plan, uint64_t frequency)
{
	bool is_hybrid = cpus_are_hybrid();

	TRY(add_event(plan, "cycles", frequency));
	if (!is_hybrid && !failed(event_spec_try(plan->events.items)))
		return NULL;
	plan->events.count = 0;
	vec_push(&plan->notes,
		 xasprintf("%s, so sampling cpu-clock",
			   is_hybrid ? "cycles would count on only one kind of this machine's CPUs"
				     : "this machine cannot sample cycles"));
	return add_event(plan, "cpu-clock", frequency);
}

static struct error *choose_events(struct record_plan *plan)
{
	uint64_t frequency = choose_frequency(plan);

	if (!plan->flags->events.count)
		return add_default_event(plan, frequency);
	vec_for_each(name, &plan->flags->events)
		TRY(add_event(plan, *name, frequency));
	return NULL;
}

static void note_limits(struct record_plan *plan)
{
	if (kernel_hides_addresses())
		vec_push(&plan->notes,
			 xasprintf("kernel.kptr_restrict is %ld%s: kernel frames have names and "
				   "offsets, and the trace has no kernel addresses",
				   kernel_setting("kptr_restrict", 0),
				   kernel_setting("kptr_restrict", 0) < 2
					   ? " and we lack CAP_SYSLOG"
					   : ""));
	if (kernel_lockdown() == LOCKDOWN_INTEGRITY)
		vec_push(&plan->notes, xstrdup("the kernel's lockdown is set to integrity, which "
					       "does not limit recording"));
	if (own_pid_namespace() && (plan->scope == SCOPE_MACHINE || plan->scope == SCOPE_CGROUP))
		vec_push(&plan->notes,
			 xstrdup("in a PID namespace: only its processes are recorded, and other "
				 "samples are counted as outside"));
}

struct error *record_plan_init(const struct record_flags *flags, char **command,
			       struct record_plan *plan)
{
	*plan = (struct record_plan){ .flags = flags, .command = command };
	plan->scope = scope_of(flags, command != NULL);
	TRY(check_flags(flags));
	TRY(choose_events(plan));
	TRY(check_cpus(&flags->cpus));
	TRY(find_targets(plan));
	vec_for_each(spec, &plan->events)
		TRY(event_spec_try(spec));
	note_limits(plan);
	return NULL;
}

void record_plan_deinit(struct record_plan *plan)
{
	vec_for_each(note, &plan->notes)
		free(*note);
	vec_deinit(&plan->notes);
	vec_deinit(&plan->events);
	vec_deinit(&plan->ids);
	free(plan->options);
}

struct header_record record_plan_header(const struct record_plan *plan, struct event_record *events)
{
	static struct utsname system;
	size_t count = 0;

	uname(&system);
	vec_for_each(spec, &plan->events)
		events[count++] = spec->record;
	if (plan->flags->off_cpu)
		events[count++] = (struct event_record){ "off-cpu", UNIT_OFF_CPU_NS, 0, 0 };

	uint64_t unique[] = { hash_seed, realtime_ns(), monotonic_ns(), getpid() };

	return (struct header_record){
		.recording = digest_of(unique, sizeof(unique)),
		.version = WAYBILL_VERSION,
		.options = plan->options,
		.host = system.nodename,
		.architecture = system.machine,
		.kernel_release = system.release,
		.kernel_build_id = kernel_build_id(),
		.start_time = monotonic_ns(),
		.start_wall_time = realtime_ns(),
		.cpu_count = sysconf(_SC_NPROCESSORS_CONF),
		.page_size = getpagesize(),
		.scope = plan->scope,
		.events = events,
		.event_count = count,
	};
}
