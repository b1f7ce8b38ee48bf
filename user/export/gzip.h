/* A stream that compresses into another. */
#pragma once

#include <stdio.h>

/* fclose() ends the gzip data and leaves `out` open. Errors stay in `out`. */
FILE *gzip_open(FILE *out) __attribute__((returns_nonnull));
