/*
 * Rules for code that has no unwind data, found by following its instructions: the PLTs of some
 * linkers, start-up stubs, assembly, musl, and any function caught with its frame half built.
 */
#pragma once

#include "unwind/code.h"

/* Follows the code from `address` to a return, which shows where the return address must be. */
bool scan_to_return(const struct architecture *architecture, const struct code *code,
		    uint64_t address, bool is_return, struct rule *rule);

/* For a function that never returns: finds its prologue, and follows that to `address`. */
bool scan_from_start(const struct architecture *architecture, const struct code *code,
		     uint64_t address, bool is_return, struct rule *rule);

/* Whether the code runs straight from `start` to `address`, within one function. */
bool scan_runs_straight(const struct architecture *architecture, const struct code *code,
			uint64_t start, uint64_t address);

/* Whether functions just before `view` keep a frame pointer, so that this one likely does. */
bool scan_finds_frame_pointers(const struct architecture *architecture, struct code_view view);
