/* Takes a task's user registers and the live part of its user stack. */
#pragma once

#include "arch.h"
#include "task.h"

#define PIECE 4096
#define PIECES_TRIED 512 /* untouched pages are skipped, so a stack can span more than is kept */
#define UNBOUNDED_STACK (64 * 1024)
#define SIGNAL_FRAME_PLACES 1024

/* What fills `data` is bounded by USER_STACK_MAX, or by less where it is a wait's stash. */
#define DEFINE_SAMPLE_BUFFER(name, stack_limit)                          \
	struct name {                                                    \
		__u64 at, end;                                           \
		struct sample_event sample;                              \
		char data[(stack_limit) + PIECE + KERNEL_STACK_MAX * 8]; \
	}

DEFINE_SAMPLE_BUFFER(sample_buffer, USER_STACK_MAX);
DEFINE_ARRAY(sample_buffers, struct sample_buffer, 0);

/* The outer map's type is only a template: user/probe makes the real one. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} sample_rings __weak SEC(".maps");

struct stack_copy {
	struct sample_buffer *buffer;
	struct task_struct *task;
};

/* The start of Go's runtime.g. */
struct goroutine {
	__u64 low, high, guard, c_guard;
};

/* stack_t */
struct signal_stack {
	__u64 start, flags, size;
};

static __always_inline struct sample_buffer *get_sample_buffer(enum sample_scratch_user user)
{
	__u32 cpu = user == SAMPLE_SCRATCH_SCAN ? 0 : bpf_get_smp_processor_id();

	return array_item(&sample_buffers, user * settings.cpu_count + cpu);
}

/* Another task's memory can be read only by a program that may sleep. */
static __always_inline long read_user(void *to, __u32 size, __u64 from, struct task_struct *task,
				      bool is_remote)
{
	if (is_remote)
		return bpf_copy_from_user_task(to, size, (void *)from, task, 0);
	return bpf_probe_read_user(to, size, (void *)from);
}

/* Copies up to the next page boundary, or steps over a page that is not there. */
static __always_inline long copy_piece(struct stack_copy *copy, __u32 limit, bool is_remote)
{
	struct sample_buffer *buffer = copy->buffer;
	struct sample_event *sample = &buffer->sample;
	__u64 at = buffer->at, size = PIECE - at % PIECE;

	if (at >= buffer->end || sample->stack_size >= limit)
		return LOOP_STOP;
	if (size > buffer->end - at)
		size = buffer->end - at;
	buffer->at += size;
	if (read_user(buffer->data + BOUNDED(sample->stack_size, limit), BOUNDED(size, PIECE), at,
		      copy->task, is_remote))
		return LOOP_ON;

	struct stack_range *last = &sample->ranges[(sample->range_count - 1) % USER_STACK_RANGES];

	if (!sample->range_count || last->address + last->size != at) {
		if (sample->range_count >= USER_STACK_RANGES)
			return LOOP_STOP;
		last = &sample->ranges[sample->range_count++ % USER_STACK_RANGES];
		*last = (struct stack_range){ .address = at };
	}
	last->size += size;
	sample->stack_size += size;
	return LOOP_ON;
}

static long copy_own_piece(UNUSED __u32 index, struct stack_copy *copy)
{
	return copy_piece(copy, USER_STACK_MAX, false);
}

static __always_inline void copy_stack(struct stack_copy *copy, __u64 sp, __u64 top, void *piece)
{
	copy->buffer->at = (sp - STACK_RED_ZONE) & ~7ULL;
	copy->buffer->end = (top + 7) & ~7ULL;
	bpf_loop(PIECES_TRIED, piece, copy, 0);
}

static __always_inline __u64 goroutine_top(struct task_struct *task, __u64 g, __u64 sp,
					   bool is_remote)
{
	struct goroutine goroutine;

	/* A read that faults is slow, and in other programs the register holds anything. */
	if (g % 8 || !find_vma((__u64)BPF_CORE_READ(task, mm), g) ||
	    read_user(&goroutine, sizeof(goroutine), g, task, is_remote))
		return 0;

	__u64 size = goroutine.high - goroutine.low;

	if (sp < goroutine.low || sp > goroutine.high || (size & (size - 1)) ||
	    goroutine.c_guard != ~0ULL)
		return 0;
	return goroutine.high;
}

/* Where the stack that holds `sp` ends. `is_known` is false for a guess, as for a fibre's. */
static __always_inline __u64 stack_top(struct task_struct *task, __u64 sp, __u64 g, bool is_remote,
				       bool *is_known)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct vm_area_struct *vma = (void *)find_vma((__u64)mm, sp);
	__u64 end = vma ? BPF_CORE_READ(vma, vm_end) : sp + USER_STACK_MAX;
	__u64 top = BPF_CORE_READ(mm, start_stack);

	*is_known = true;
	if (sp <= top && top < end)
		return top + 16;
	top = goroutine_top(task, g, sp, is_remote);
	if (top)
		return top;
	/* A C library puts a thread's control block above its stack. The main thread's is apart. */
	top = thread_pointer(task);
	if (sp < top && top < end && top - sp <= PIECES_TRIED * PIECE)
		return top;
	*is_known = false;
	return end - sp <= USER_STACK_MAX ? end : sp + UNBOUNDED_STACK;
}

/*
 * Looks through the bytes copied, from the top down, for the frame of a signal that came from
 * another stack, and leaves that stack's pointer in buffer->end.
 */
static long find_interrupted_sp(UNUSED __u32 index, struct stack_copy *copy)
{
	struct sample_buffer *buffer = copy->buffer;
	const struct sample_event *sample = &buffer->sample;
	bool is_32_bit = sample->event.flags & EVENT_32_BIT;
	__u64 at = buffer->at -= is_32_bit ? 4 : SIGNAL_FRAME_STEP;

	if (at < sample->ranges[0].address)
		return LOOP_STOP;

	const void *bytes = buffer->data + BOUNDED(at - sample->ranges[0].address, USER_STACK_MAX);
	const __u32 *narrow = bytes;
	struct signal_stack stack = *(const struct signal_stack *)bytes;
	__u64 sp = *(const __u64 *)(bytes + SIGNAL_FRAME_SP);

	if (is_32_bit) {
		stack = (struct signal_stack){ narrow[0], narrow[1], narrow[2] };
		sp = narrow[SIGNAL_FRAME_SP_32 / 4];
	}
	if (at - stack.start >= stack.size || stack.size > 1U << 30 || (stack.flags & 0x7ffffffc) ||
	    !sp || sp - stack.start < stack.size)
		return LOOP_ON;
	buffer->end = sp;
	return LOOP_STOP;
}

static __always_inline __u64 interrupted_sp(struct stack_copy *copy)
{
	struct sample_buffer *buffer = copy->buffer;
	const struct stack_range *range = &buffer->sample.ranges[0];

	if (!buffer->sample.range_count)
		return 0;
	buffer->at = ((range->address + range->size - SIGNAL_FRAME_SP) & -SIGNAL_FRAME_STEP) +
		     SIGNAL_FRAME_PHASE;
	buffer->end = 0;
	bpf_loop(SIGNAL_FRAME_PLACES * 4, find_interrupted_sp, copy, 0);
	return buffer->end;
}

/* Copies the stack in use and, from a signal handler on a stack of its own, the interrupted one. */
static __always_inline void take_user_stack(struct stack_copy *copy, void *piece, bool is_remote)
{
	const __u64 *registers = copy->buffer->sample.registers;
	struct task_struct *task = copy->task;
	__u64 sp = registers[REGISTER_SP], top = task->sas_ss_sp + task->sas_ss_size;
	bool is_known = false;

	/* SS_AUTODISARM clears the task's signal stack while it is in use: then it is a guess. */
	if (sp - task->sas_ss_sp >= task->sas_ss_size)
		top = stack_top(task, sp, registers[REGISTER_GO_G], is_remote, &is_known);
	copy_stack(copy, sp, top, piece);
	sp = is_known ? 0 : interrupted_sp(copy);
	if (sp)
		copy_stack(copy, sp, stack_top(task, sp, 0, is_remote, &is_known), piece);
}

static __always_inline void take_leaf_mapping(struct task_struct *task, struct sample_event *sample)
{
	struct vm_area_struct *vma =
		(void *)find_vma((__u64)BPF_CORE_READ(task, mm), sample->registers[REGISTER_IP]);
	struct file *file = vma ? BPF_CORE_READ(vma, vm_file) : NULL;

	if (!vma || !(BPF_CORE_READ(vma, vm_flags) & VM_EXEC))
		return;
	sample->leaf.start = BPF_CORE_READ(vma, vm_start);
	sample->leaf.end = BPF_CORE_READ(vma, vm_end);
	sample->leaf.offset = BPF_CORE_READ(vma, vm_pgoff) << settings.page_shift;
	sample->leaf.inode = file ? BPF_CORE_READ(file, f_inode, i_ino) : 0;
}

/* Exec replaces the memory well before the registers; start_code is set just before them. */
static __always_inline bool has_user_context(struct task_struct *task)
{
	return !(task->flags & (PF_KTHREAD | PF_EXITING)) && BPF_CORE_READ(task, mm, start_code);
}

static __always_inline void begin_sample(struct sample_event *sample, enum event_type type,
					 struct task_struct *task, __u32 tid)
{
	sample->event = event_now(type, 0);
	sample->cpu = bpf_get_smp_processor_id();
	sample->stack_size = sample->range_count = sample->kernel_depth = 0;
	sample->leaf = (struct leaf_mapping){ 0 };
	identify_task(task, tid, &sample->task);
}

/* For a task in the kernel: the registers that it had on the way in. */
static __always_inline void take_saved_registers(struct task_struct *task,
						 struct sample_event *sample)
{
	sample->event.flags |= EVENT_IN_KERNEL;
	bpf_probe_read_kernel(sample->registers, REGISTER_COUNT * sizeof(__u64),
			      (void *)bpf_task_pt_regs(task));
}

/* With the registers in place. False when there is no user side, as for an io_uring worker. */
static __always_inline bool take_user_context(struct task_struct *task, struct sample_event *sample)
{
	if (!has_user_context(task) || !sample->registers[REGISTER_IP])
		return false;
	sample->event.flags |= EVENT_HAS_USER;
	if (registers_are_32_bit(sample->registers))
		sample->event.flags |= EVENT_32_BIT;
	take_leaf_mapping(task, sample);
	return true;
}

#define KERNEL_STACK_SIZE (KERNEL_STACK_MAX * sizeof(__u64))

static __always_inline void *kernel_stack_place(struct sample_buffer *buffer, __u32 limit)
{
	return buffer->data + BOUNDED(buffer->sample.stack_size, limit + PIECE);
}

/* `size` is what bpf_get_stack() gave. */
static __always_inline void note_kernel_stack(struct sample_event *sample, long size)
{
	sample->kernel_depth = size > 0 ? size / sizeof(__u64) : 0;
	if (!sample->kernel_depth || sample->kernel_depth >= settings.kernel_depth)
		sample->event.flags |= EVENT_KERNEL_CUT;
}

static __always_inline void *own_ring(void)
{
	return array_item(&sample_rings, bpf_get_smp_processor_id());
}

/* The last eighth of a ring is kept for samples without their user stack. */
static __always_inline void shed_stack_if_short(void *ring, struct sample_event *sample)
{
	__u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);

	if (used + sample->stack_size <= settings.sample_ring_size / 8 * 7)
		return;
	sample->event.flags |= EVENT_RING_SHORT;
	sample->stack_size = sample->range_count = 0;
}

/* Wakes the reader once, as the ring passes a quarter full; otherwise it comes by on a timer. */
static __always_inline bool send_to_ring(void *ring, struct event *event, __u64 size)
{
	__u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
	__u64 mark = settings.sample_ring_size / 4;
	bool wake = used < mark && used + size + 16 >= mark;

	event->size = size;
	return !bpf_ringbuf_output(ring, event, size,
				   wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline bool send_sample(void *ring, struct sample_event *sample, __u32 limit)
{
	__u64 data = sample->stack_size + sample->kernel_depth * sizeof(__u64);

	return send_to_ring(ring, &sample->event,
			    sizeof(*sample) + BOUNDED(data, limit + PIECE + KERNEL_STACK_SIZE));
}
