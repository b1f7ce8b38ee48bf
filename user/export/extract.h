/*
 * A trace's embedded binaries as the .build-id tree that gdb and elfutils search: xx/rest is the
 * file, and xx/rest.debug a link to it. A binary that its build-id does not identify goes under
 * by-content/ instead.
 */
#pragma once

#include "base/error.h"
#include "trace/model.h"

struct extracted {
	uint32_t object;
	char *path; /* within the folder */
};

/* A zeroed list is empty. */
struct extracted_list {
	VEC(struct extracted) files;
};

/* Fills an empty folder with each file whose entry in `is_wanted`, by object, is set. */
struct error *extract_files(const struct trace *trace, const bool *is_wanted, int folder_fd,
			    struct extracted_list *list);
void extracted_list_deinit(struct extracted_list *list);
