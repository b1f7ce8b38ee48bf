/* Names for the code that one program generates, from its perf map and its jitdump, as they grow.
 */
#pragma once

#include "collect/process.h"

struct jit;

/* Where an address of generated code lies. */
struct jit_place {
	struct object *object;
	struct region *region;
	uint64_t offset;
	bool is_named;
};

struct jit *jit_create(void);
struct jit *jit_hold(struct jit *jit);
void jit_release(struct jit *jit);

/* A child looks for its own map in its parent's root. */
void jit_inherit(struct jit *child, const struct jit *parent);

/* Learns the process's root from its mappings, and its jitdump, which it maps to announce it. */
void jit_note_mapping(struct jit *jit, const struct map_event *map);

/* The object that stands for the process's anonymous code. */
struct object *jit_object(struct collector *collector, struct jit *jit);

/* NULL once the files have been read as of `time`; until then, what to wait for. */
const struct gate *jit_catch_up(struct collector *collector, struct jit *jit,
				const struct process *process, uint64_t time);

/* States the symbol too. `address` is the one to look up: for a return address, the byte before. */
struct jit_place jit_locate(struct collector *collector, struct jit *jit, uint64_t address,
			    uint64_t time);

/* Whether this is one of the stubs through which `python -X perf` calls each function. */
bool jit_is_python_stub(struct jit *jit, uint64_t address, uint64_t time);

/* Reads the files one last time, since a JVM writes its map at exit. The process gets a new jit. */
void jit_close(struct collector *collector, struct process *process);
