/*
 * A trace's stacks as viewers show them: inlined calls are frames of their own, and a cut stack
 * hangs from a frame named [cut]. Stacks share their prefixes, as in the trace. Build this once the
 * trace is read, since a later segment may still name a frame.
 */
#pragma once

#include "base/intern.h"
#include "trace/model.h"

/* Whether code is the kernel's follows from the frame's recorded mode, and never from a name. */
enum code_kind {
	CODE_PROGRAM,
	CODE_LIBRARY,
	CODE_JIT,
	CODE_UNKNOWN,
	CODE_KERNEL,
	CODE_MODULE,
	CODE_BPF,
	CODE_CUT,
	CODE_KIND_COUNT,
};

/* Names and files are numbers in call_tree.texts. */
struct call_function {
	uint32_t name;
	uint32_t file;
	uint32_t unit; /* the base name of a local function's file, which tells namesakes apart */
	uint32_t object;
	uint32_t is_unnamed; /* its name is an address */
	enum code_kind kind;
};

/* A place in a function. */
struct call_site {
	uint32_t function;
	uint32_t frame; /* the trace's */
	uint32_t file, line;
	uint32_t inline_depth; /* 0 for the function that holds the code */
};

struct call {
	uint32_t site;
	uint32_t caller; /* always lower; call 0 is the root, and has no site */
};

struct call_tree {
	struct trace *trace;
	bool by_function;      /* a site keeps only its function, and an inline_depth of 0 or 1 */
	struct interner texts; /* valid UTF-8 with no control characters; 0 is "" */
	VEC(struct call_function) functions;
	struct interner sites;
	VEC(struct call) calls;
	struct call_index *index;
};

void call_tree_init(struct call_tree *tree, struct trace *trace, bool by_function);
void call_tree_deinit(struct call_tree *tree);

/* The leaf call of a sample's stack. An empty stack is one frame of unknown code. */
uint32_t call_tree_add(struct call_tree *tree, uint32_t stack, enum stack_end end);

/* Adds any bytes to `texts`, spelled safely. NULL gives 0. */
uint32_t call_tree_text(struct call_tree *tree, const char *raw);

/* The address in its object of the instruction that a site stands for: the call, in a caller. */
uint64_t call_site_address(const struct call_tree *tree, const struct call_site *site);

static inline const struct call_site *call_tree_site(const struct call_tree *tree, uint32_t site)
{
	return interned_at(&tree->sites, site);
}

const char *code_kind_name(enum code_kind kind);
