/* The kernel's side of the timeline: its own text, modules, and BPF programs. */
#pragma once

#include "collect/mapping.h"
#include "collect/space.h"

#define NO_LOADER UINT32_MAX

/* A module or a BPF program, while it is loaded. */
struct loaded {
	struct object *object;
	struct mapping_record record;
	VEC(struct mapping *) mappings; /* one for each region */
	uint64_t seen_at;

	struct text_range init_text;
	uint32_t loader; /* the thread, or NO_LOADER */

	/* Of a module, until its last symbols have come. */
	bool is_arriving, is_scanned;
	struct buffer symbols;
};

struct kernel {
	struct object *object;
	struct space *space;            /* all but the kernel's own text */
	struct table modules, programs; /* of struct loaded, by struct module and by address */
	VEC(struct map_event *) module_files; /* seen lately, oldest first */
	struct module_finder *finder;
	uint32_t host_generation;
	bool has_sought_image;
};

/* kernel.c */
void kernel_init(struct collector *collector);
void kernel_deinit(struct collector *collector);

/* Starts to read the kernel's symbols, unless that has begun. */
void kernel_read(struct collector *collector);

/* A sample has hit a module or a BPF program for the first time. */
void kernel_note_first_sample(struct collector *collector, const struct mapping *mapping);

void kernel_take_module(struct collector *collector, const struct event *event);
void kernel_take_symbols(struct collector *collector, const struct event *event);
void kernel_take_module_free(struct collector *collector, const struct event *event);
void kernel_take_code(struct collector *collector, const struct event *event);
void kernel_take_code_free(struct collector *collector, const struct event *event);

/* Unloads what a scan that began then did not find. */
void kernel_drop_unseen(struct collector *collector, uint64_t since);

/* States all that is loaded, for a segment that has to stand for the ones before it. */
void kernel_restate(struct collector *collector);

/* kernel_files.c: which file each came from. */
void kernel_take_module_file(struct collector *collector, const struct event *event);

/* `loader` is the thread that has just loaded it. */
void kernel_locate_module(struct collector *collector, struct object *module, uint32_t loader);
void kernel_locate_image(struct collector *collector);

/* At a module's first sample: its content id, lines and copy come from its file. */
void kernel_read_module(struct collector *collector, struct object *module);

/* Lets go of stale files, and searches again when the root has been switched. */
void kernel_files_tick(struct collector *collector, uint64_t now);
