/* The timeline's processes and threads. A PID or thread id names one only for a time. */
#pragma once

#include "collect/mapping.h"
#include "collect/space.h"

struct cgroup {
	size_t references;
	uint64_t id, last_used;
	struct cgroup_record record;
	struct stated stated;
	struct arena strings;
};

struct process {
	size_t references;
	struct process_record record; /* owns its executable and arguments */
	char name[TASK_NAME_SIZE + 1];
	struct stated stated;
	struct cgroup *cgroup;
	struct space *space;
	struct space *doubted; /* its mappings from before a gap, until a scan has had its say */
	uint32_t image;
	struct jit *jit;      /* a new one with each exec */
	struct gate scanning; /* for mappings that a sample showed to be missing */
	uint64_t stated_cpu_time;
	uint64_t seen_at;
	bool is_in_exec; /* its new memory does not go with its registers yet */
	bool has_image;
	bool is_partial; /* it has mappings that no event has told of */
	bool is_due;     /* the trace lacks what a scan has shown */
	bool is_gone;
};

struct thread {
	size_t references;
	struct process *process;
	uint32_t tid;
	uint32_t opening; /* of the perf events whose samples count; 0 before the first */
	uint64_t cpu_time, exit_time;
	bool has_cpu_time;
	struct pending *wait; /* where it last left the CPU */

	struct stated stated; /* under this name and cgroup: */
	char name[TASK_NAME_SIZE + 1];
	uint64_t cgroup;
};

struct process *process_hold(struct process *process);
void process_release(struct process *process);
struct thread *thread_hold(struct thread *thread);
void thread_release(struct thread *thread);

/* Finds the thread, or adds it and its process. `cpu` tells the idle threads apart. */
struct thread *thread_of(struct collector *collector, const struct task_id *task, uint32_t cpu);

/* The process that has the PID now, or NULL. */
struct process *process_find(struct collector *collector, uint32_t pid);

/* Takes note of an exit whose event was lost, or never came. */
void process_retire(struct collector *collector, struct process *process);

/* These state what this segment lacks. */
uint32_t process_id(struct collector *collector, struct process *process);
uint32_t thread_id(struct collector *collector, struct thread *thread, const struct task_id *task);
void process_state_mapping(struct collector *collector, struct process *process,
			   const struct mapping *mapping);

/* After a change to its record. */
void process_restate(struct collector *collector, struct process *process);

/* So that a trace which is saved or cut off here has the time of those that are still running. */
void processes_restate_cpu_times(struct collector *collector);

void process_set_name(struct process *process, const struct task_id *task);
void process_set_cgroup(struct collector *collector, struct process *process, uint64_t id);
void cgroup_add(struct collector *collector, uint64_t id, const char *path);

/* Forgets those that ended a while ago, or with `now` 0, all. */
void processes_sweep(struct collector *collector, uint64_t now);
