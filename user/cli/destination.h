/*
 * A file or folder that takes its name only when it is complete, so that a command that fails
 * leaves what was there before. "-", pipes and devices are written in place.
 */
#pragma once

#include "base/error.h"

/* A zeroed destination is closed. */
struct destination {
	FILE *stream;  /* of a file; its descriptor may be used instead */
	int folder_fd; /* of a folder, empty at first */
	char *path;    /* where it will be: absolute, unless it is written in place */
	char *staging; /* where it is until then, or NULL */
	bool is_folder;
};

struct error *destination_open_file(const char *path, struct destination *out);

/* Its files will join those of a folder that is already there, replacing any of the same name. */
struct error *destination_open_folder(const char *path, struct destination *out);

/* Reports any write to `stream` that failed. */
struct error *destination_commit(struct destination *out);

/* Removes what was not committed. */
void destination_deinit(struct destination *out);

/* An error if the output `path` is the very file that `source` names. */
struct error *destination_check_apart(const char *path, const char *source);
