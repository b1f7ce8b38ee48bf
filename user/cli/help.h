/* The help, the manual page and the completions, all written from the commands' own tables. */
#pragma once

#include "cli/command.h"

#define TAGLINE "a sampling profiler that knows which file every instruction came from"

extern const struct example overview_examples[];

void print_overview(FILE *out);
void print_command_help(FILE *out, const struct command *command);

/* A flag's help, with its choices and its other name. The caller frees it. */
char *flag_description(const struct flag *flag);

/* The manual page's section on the commands. */
void print_manual_commands(FILE *out);
void print_bash_completion(FILE *out);
void print_zsh_completion(FILE *out);
