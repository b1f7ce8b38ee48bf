/*
 * A compiler names its specialised copy of `parse` such as `parse.isra.0` or `parse.llvm.8812`. The
 * suffix is no part of what a user types, and differs from build to build.
 */
#pragma once

#include <stdbool.h>

/* The caller frees it. Pieces that were split off, such as `parse.cold`, keep that part. */
char *without_clone_suffixes(const char *name);

/* Whether `name`, which may be NULL, is `function` or a clone of it. */
bool is_function_or_clone(const char *name, const char *function);
