/* The help and the manual page, both written from the commands' own tables. */
#pragma once

#include "cli/command.h"

#define TAGLINE "a sampling profiler that knows which file every instruction came from"

extern const struct example overview_examples[];

void print_overview(FILE *out);
void print_command_help(FILE *out, const struct command *command);

/* A flag's help, with its choices and its other name. The caller frees it. */
char *flag_description(const struct flag *flag);

/* The manual page's sections on the commands and the filters. */
void print_manual_commands(FILE *out);
