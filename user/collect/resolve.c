/* Turns a sample's addresses into frames of the objects that were there at its time. */
#include <linux/perf_event.h>

#include "collect/file.h"
#include "collect/state.h"

#define SCHEDULER_FRAMES_MAX 8

struct resolver {
	struct collector *collector;
	struct pending *pending;
	const struct gate *gate;
	size_t depth;
	struct frame leaf;
	struct object *outermost;
	bool is_leaf_named;
};

/* True if the sample now has to wait. */
static bool wait_at(struct resolver *resolver, const struct gate *gate)
{
	if (!gate || !gate_is_closed(gate) || resolver->pending->is_forced)
		return false;
	resolver->gate = resolver->gate ?: gate;
	return true;
}

static bool is_generated(const struct mapping *mapping)
{
	return mapping->object ? mapping->object->record.kind == OBJECT_ANON
			       : mapping->kind == MAPPING_ANONYMOUS;
}

/* What has to be done before a mapping's code can be unwound, which this sets going. */
static const struct gate *prepare(struct resolver *resolver, struct mapping *mapping)
{
	struct collector *collector = resolver->collector;

	if (mapping->replaced && !mapping->replaced->object)
		return &mapping->replaced->file->describing;
	if (mapping->replaced) {
		file_compare_replaced(collector, mapping, resolver->pending->thread->tid);
		return &mapping->comparing;
	}
	if (is_generated(mapping))
		return NULL;
	if (!mapping->object)
		return &mapping->file->describing;
	file_read(collector, mapping);
	return mapping->object->is_read ? NULL : &mapping->object->reading;
}

static enum unwind_answer find_code(void *context, uint64_t address, struct unwind_code *code)
{
	struct resolver *resolver = context;
	const struct span *span = space_find(resolver->pending->space, address);

	if (!span)
		return UNWIND_NOT_CODE;

	struct mapping *mapping = code->cookie = span->mapping;
	const struct region *region = mapping->object ? mapping_region_at(mapping, address) : NULL;

	if (mapping->object && !region)
		return UNWIND_NOT_CODE;
	if (!mapping->object || !mapping->object->is_read) {
		const struct gate *gate = prepare(resolver, mapping);

		if (gate) {
			wait_at(resolver, gate);
			return UNWIND_UNREAD;
		}
	}
	code->start = span->start;
	code->end = span->end;
	if (is_generated(mapping)) {
		code->is_python_stub = jit_is_python_stub(resolver->pending->jit, address,
							  resolver->pending->event->event.time);
		return UNWIND_CODE;
	}
	if (!region || !mapping->object->contents.unwind)
		return UNWIND_UNREAD;
	code->start = MAX(code->start, mapping->bias + region->record.address);
	code->end = MIN(code->end, mapping->bias + region->record.address + region->record.size);
	code->bias = mapping->bias;
	code->table = mapping->object->contents.unwind;
	return UNWIND_CODE;
}

static enum unwind_abi abi_of(const struct collector *collector, const struct sample_event *event)
{
	if (collector->is_arm64)
		return UNWIND_ARM64;
	return event->event.flags & EVENT_32_BIT ? UNWIND_I386 : UNWIND_X86_64;
}

/* Neither mremap nor a copy-up gives an event, so the timeline is checked against the VMA. */
static bool leaf_agrees(const struct space *space, const struct leaf_mapping *leaf, uint64_t ip)
{
	const struct span *span = space_find(space, ip);

	if (!leaf->end || !span)
		return !leaf->end;

	const struct mapping *mapping = span->mapping;

	if (mapping->kind != MAPPING_FILE || !leaf->inode)
		return mapping->kind != MAPPING_FILE && !leaf->inode;

	uint64_t inode = mapping->object ? mapping->object->place.inode.number : 0;

	return mapping->record.start - mapping->record.file_offset == leaf->start - leaf->offset &&
	       (!inode || inode == leaf->inode);
}

static bool is_same_image(const struct pending *pending)
{
	return pending->jit == pending->thread->process->jit;
}

/* True if the sample now waits for a scan of its process, which it does just once. */
static bool await_scan(struct resolver *resolver)
{
	struct pending *pending = resolver->pending;
	struct process *process = pending->thread->process;
	struct event_source *source = resolver->collector->reader.source;

	if (pending->has_rescanned || process->is_gone || resolver->collector->is_closing)
		return false;
	if (!process->scanning.is_busy)
		source->rescan(source, process->record.pid);
	process->scanning.is_busy = pending->has_rescanned = true;
	return wait_at(resolver, &process->scanning);
}

/*
 * Adds what a scan has found since the sample. It does not say when that was mapped, so it fills
 * holes, and replaces only what the sample itself shows to be wrong.
 */
static void take_scanned(struct pending *pending, const struct space *later, uint64_t ip)
{
	const struct leaf_mapping *leaf = &pending->event->leaf;
	const struct span *span;

	for (size_t i = 0; later != pending->space && (span = space_at(later, i)); i++) {
		if (!span->mapping->record.load_time && !space_overlaps(pending->space, *span))
			space_put(&pending->space, *span);
	}
	span = space_find(later, ip);
	if (span && !leaf_agrees(pending->space, leaf, ip) && leaf_agrees(later, leaf, ip))
		space_put(&pending->space, *span);
}

/* False when the sample's mappings are not known, or not yet. */
static bool settle_space(struct resolver *resolver, uint64_t ip)
{
	struct pending *pending = resolver->pending;
	struct process *process = pending->thread->process;
	const struct leaf_mapping *leaf = &pending->event->leaf;

	if (!is_same_image(pending))
		return leaf_agrees(pending->space, leaf, ip);
	if (!pending->is_partial && leaf_agrees(pending->space, leaf, ip))
		return true;
	if ((process->is_partial || !leaf_agrees(process->space, leaf, ip)) && await_scan(resolver))
		return false;
	if (!resolver->collector->gap_start)
		take_scanned(pending, process->space, ip);
	pending->is_partial = false;
	return leaf_agrees(pending->space, leaf, ip);
}

static enum stack_end unwind_user(struct resolver *resolver, struct unwind_stack *stack)
{
	const struct pending *pending = resolver->pending;
	const struct sample_event *event = pending->event;
	struct unwind_range ranges[USER_STACK_RANGES];
	const uint8_t *bytes = (const uint8_t *)(event + 1);
	struct unwind_sample sample = {
		.abi = abi_of(resolver->collector, event),
		.in_kernel = event->event.flags & EVENT_IN_KERNEL,
		.registers = (const uint64_t *)event->registers,
		.pac_mask = resolver->collector->options.pac_mask,
		.is_on_fibre = event->event.flags & EVENT_ON_FIBRE,
		.goroutine_sp = event->goroutine_sp,
		.common_rules = &resolver->collector->room->common_rules,
		.ranges = ranges,
		.range_count = MIN(event->range_count, USER_STACK_RANGES),
	};

	if (pending->is_unsure)
		return END_UNSURE;
	if (!settle_space(resolver, unwind_ip(sample.abi, sample.registers)))
		return END_OUTSIDE_CODE;
	for (size_t i = 0; i < sample.range_count; bytes += ranges[i++].size)
		ranges[i] = (struct unwind_range){ event->ranges[i].address, bytes,
						   event->ranges[i].size };

	enum stack_end end = unwind(&sample, find_code, resolver, stack);

	/* 32-bit Arm has no unwinder, and shares only the instruction pointer with arm64. */
	if (sample.abi == UNWIND_ARM64 && (event->event.flags & EVENT_32_BIT) && stack->count) {
		stack->count = 1;
		return END_NO_RULE;
	}
	if (!stack_end_is_whole(end) && (event->event.flags & EVENT_RING_SHORT))
		return END_RING_SHORT;
	return end;
}

static void await_jit(struct resolver *resolver)
{
	const struct pending *pending = resolver->pending;

	wait_at(resolver, jit_catch_up(resolver->collector, pending->jit, pending->thread->process,
				       pending->event->event.time));
}

static bool has_generated_code(const struct unwind_stack *stack)
{
	for (size_t i = 0; i < stack->count; i++) {
		if (is_generated(stack->frames[i].cookie))
			return true;
	}
	return false;
}

static void add_frame(struct resolver *resolver, struct frame frame)
{
	struct collector *collector = resolver->collector;
	uint64_t time = resolver->pending->event->event.time;

	collector->room->ids[resolver->depth++] = names_frame(collector, &frame, time);
	resolver->outermost = frame.object;
	if (resolver->depth > 1)
		return;
	resolver->leaf = frame;
	resolver->is_leaf_named = names_count_leaf(&frame, time);
}

static struct frame user_frame(struct resolver *resolver, const struct unwind_frame *unwound)
{
	const struct pending *pending = resolver->pending;
	const struct mapping *mapping = unwound->cookie;
	uint64_t address = unwound->address - unwound->is_return;
	unsigned int flags = unwound->is_return ? FRAME_RETURN : 0;

	if (is_generated(mapping)) {
		struct jit_place place = jit_locate(resolver->collector, pending->jit, address,
						    pending->event->event.time);

		if (place.is_named || !mapping->object)
			return (struct frame){ place.object, place.region,
					       place.offset + unwound->is_return, flags };
	}

	struct region *region = mapping->object ? mapping_region_at(mapping, address) : NULL;

	if (!region)
		return (struct frame){ 0 };
	return (struct frame){ mapping->object, region,
			       unwound->address - mapping->bias - region->record.address, flags };
}

static struct frame kernel_frame(struct resolver *resolver, uint64_t address, bool is_return)
{
	struct collector *collector = resolver->collector;
	struct object *object = collector->kernel.object;
	struct region *region = object->regions.items;
	unsigned int flags = FRAME_KERNEL | (is_return ? FRAME_RETURN : 0);

	if (!region || address - is_return - region->run_time_address >= region->record.size) {
		const struct span *span =
			space_find(resolver->pending->kernel_space, address - is_return);

		if (!span || resolver->pending->is_unsure)
			return (struct frame){ .flags = FRAME_KERNEL };
		object = span->mapping->object;
		region = &object->regions.items[span->mapping->region];
		if (!object->is_sampled)
			kernel_note_first_sample(collector, span->mapping);
	}
	return (struct frame){ object, region, address - region->run_time_address, flags };
}

static const char *kernel_frame_name(const struct frame *frame)
{
	struct symbol_record symbol;

	return frame->object && names_find(frame->object, frame->region, frame_lookup_offset(frame),
					   &symbol)
		       ? symbol.name
		       : "";
}

/* After one of these, a kernel stack goes on with the instruction that was interrupted. */
static bool is_interrupt_entry(const char *name)
{
	return starts_with(name, "asm_") || starts_with(name, "el1h_64_");
}

/* A stack that is taken in the sched_switch tracepoint starts with our own program. */
static size_t count_tracing_frames(struct resolver *resolver, const uint64_t *addresses,
				   size_t count)
{
	const struct object *kernel = resolver->collector->kernel.object;
	struct frame frame = { (struct object *)kernel, kernel->regions.items, 0, FRAME_RETURN };

	for (size_t i = 0; frame.region && i < MIN(count, SCHEDULER_FRAMES_MAX); i++) {
		frame.offset = addresses[i] - frame.region->run_time_address;
		if (frame.offset < frame.region->record.size &&
		    strcmp(kernel_frame_name(&frame), "__schedule") == 0)
			return i;
	}
	return 0;
}

/*
 * arm64's kernel follows frame records, so it misses the caller of a function that has none: a
 * leaf, or any other at its two ends. That caller is in the link register. Otherwise the register
 * holds the next frame, the return from the function's own last call, or data.
 */
static void add_linked_caller(struct resolver *resolver, uint64_t next_frame)
{
	uint64_t link = resolver->pending->event->link | resolver->collector->options.pac_mask;
	const struct frame *leaf = &resolver->leaf;
	struct frame caller = kernel_frame(resolver, link, true);
	struct symbol_record calling;

	if (link == next_frame || !caller.object ||
	    !names_find(caller.object, caller.region, frame_lookup_offset(&caller), &calling))
		return;
	/* The end of one function is the start of the next: that is a pointer, and no return. */
	if (calling.start + calling.size != caller.offset &&
	    (caller.region != leaf->region || leaf->offset - calling.start >= calling.size))
		add_frame(resolver, caller);
}

/* False when the kernel's part of the stack is not all there. */
static bool add_kernel_frames(struct resolver *resolver)
{
	const struct sample_event *event = resolver->pending->event;
	const uint64_t *addresses = (const void *)((const char *)(event + 1) + event->stack_size);
	size_t count = MIN(event->kernel_depth, KERNEL_STACK_MAX - 1);

	/* A precise event's stack is perf's own, which starts with a mark. */
	if (count && addresses[0] == PERF_CONTEXT_KERNEL)
		addresses++, count--;

	bool is_return = event->event.type == EVENT_WAIT_STACK, is_whole = true;
	bool has_link = !is_return && event->link && count > 1 && count < KERNEL_STACK_MAX - 1;

	for (size_t i = is_return ? count_tracing_frames(resolver, addresses, count) : 0; i < count;
	     i++) {
		struct frame frame = kernel_frame(resolver, addresses[i], is_return);

		add_frame(resolver, frame);
		if (i == 0 && has_link)
			add_linked_caller(resolver, addresses[1]);
		is_return = !is_interrupt_entry(kernel_frame_name(&frame));
	}
	/* The user's frames follow, and must not seem to have called the last one that there is. */
	if (event->event.flags & EVENT_KERNEL_CUT) {
		add_frame(resolver, (struct frame){ .flags = FRAME_KERNEL });
		is_whole = false;
	}
	return is_whole;
}

/* Of the user frames above the leaf, in this segment. 0 when their names can change with time. */
static uint64_t hash_callers(const struct collector *collector, const struct unwind_stack *user)
{
	uint64_t *words = collector->room->words, *word = words;

	*word++ = collector->segment;
	for (size_t i = 1; i < user->count; i++) {
		const struct mapping *mapping = user->frames[i].cookie;

		if (!mapping->object || is_generated(mapping))
			return 0;
		*word++ = mapping->object->record.serial << 1 | user->frames[i].is_return;
		*word++ = user->frames[i].address - mapping->bias;
	}
	return hash_bytes(words, (word - words) * sizeof(*words));
}

/* Naming a frame misses the caches several times, so callers that were seen lately are spared it.
 */
static uint32_t write_stack(struct resolver *resolver, const struct unwind_stack *user)
{
	struct collector *collector = resolver->collector;
	uint32_t *ids = collector->room->ids;
	size_t callers = user->count ? user->count - 1 : 0, inner = resolver->depth;
	uint64_t hash = callers ? hash_callers(collector, user) : 0;
	struct recent_stack *recent = &collector->room->recent[hash % RECENT_STACKS];

	if (hash && recent->hash == hash) {
		resolver->outermost = user_frame(resolver, &user->frames[callers]).object;
		return writer_stack_under(collector->writer, recent->id, callers, ids, inner);
	}
	for (size_t i = 1; i < user->count; i++)
		add_frame(resolver, user_frame(resolver, &user->frames[i]));
	if (!hash)
		return writer_stack(collector->writer, ids, resolver->depth);
	*recent = (struct recent_stack){ hash,
					 writer_stack(collector->writer, ids + inner, callers) };
	return writer_stack_under(collector->writer, recent->id, callers, ids, inner);
}

static void write_sample(struct resolver *resolver, const struct unwind_stack *user,
			 enum stack_end end)
{
	struct collector *collector = resolver->collector;
	struct pending *pending = resolver->pending;
	struct sample *sample = &pending->sample;

	if (!add_kernel_frames(resolver) && stack_end_is_whole(end))
		end = END_TOO_DEEP;
	if (user->count)
		add_frame(resolver, user_frame(resolver, &user->frames[0]));
	if (!resolver->depth || (pending->has_user && !user->count))
		add_frame(resolver, (struct frame){ 0 });
	sample->end = pending->is_unsure ? END_UNSURE : end;
	sample->thread = thread_id(collector, pending->thread, &pending->event->task);
	sample->stack = write_stack(resolver, user);
	writer_sample(collector->writer, sample);
	summary_add_sample(collector, pending, resolver->leaf.object, resolver->is_leaf_named,
			   resolver->outermost);
}

const struct gate *pending_resolve(struct collector *collector, struct pending *pending)
{
	struct resolver resolver = { .collector = collector, .pending = pending };
	struct unwind_stack user = { collector->room->unwound, ARRAY_SIZE(collector->room->unwound),
				     0 };
	enum stack_end end = END_KERNEL_ONLY;

	if (pending->event->kernel_depth && !collector->kernel.object->is_read) {
		kernel_read(collector);
		wait_at(&resolver, &collector->kernel.object->reading);
	}
	if (pending->has_user)
		end = unwind_user(&resolver, &user);
	if (has_generated_code(&user))
		await_jit(&resolver);
	if (!resolver.gate)
		write_sample(&resolver, &user, end);
	return resolver.gate;
}
