/*
 * A file or folder that takes its name only when it is complete, so that a command that fails
 * leaves what was there before. "-", pipes and devices are written in place.
 */
#pragma once

#include "base/error.h"

/* A zeroed output is closed. */
struct output {
	FILE *stream;  /* of a file; its descriptor may be used instead */
	int folder_fd; /* of a folder, empty at first */
	char *path;    /* where it will be: absolute, unless it is written in place */
	char *staging; /* where it is until then, or NULL */
	bool is_folder;
};

struct error *output_open_file(const char *path, struct output *output);

/* Its files will join those of a folder that is already there, replacing any of the same name. */
struct error *output_open_folder(const char *path, struct output *output);

/* Reports any write to `stream` that failed. */
struct error *output_commit(struct output *output);

/* Removes what was not committed. */
void output_deinit(struct output *output);

/* An error if the output `path` is the very file that `source` names. */
struct error *output_check_apart(const char *path, const char *source);
