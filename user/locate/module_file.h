/*
 * Reads a kernel module's file, be it plain, gzip, xz or zstd. The descriptor's position is neither
 * used nor moved.
 */
#pragma once

#include "base/error.h"
#include "records.h"

/* Decompresses no further than the note. The size is 0 for anything but a module with an id. */
struct build_id module_file_build_id(int fd);

bool module_file_matches(int fd, const struct build_id *id);

/* A new descriptor on the whole ELF file. */
struct error *module_file_unpack(int fd, int *elf_fd);
