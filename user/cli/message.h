/* Messages on standard error. All of them escape control characters, so pass names as they are. */
#pragma once

#include "base/error.h"

/* "waybill: MESSAGE", and the hint under it. */
void print_error(const struct error *error);

/* "waybill: warning: TEXT" */
void print_warning(const char *format, ...) PRINTF_LIKE(1);

/* "waybill: TEXT" */
void print_note(const char *format, ...) PRINTF_LIKE(1);

/* A further line of the message above. */
void print_hint(const char *format, ...) PRINTF_LIKE(1);

/* Whether standard output has failed, for a command that writes much; main() checks at the end. */
struct error *check_stdout(void);

/* `word` as a shell would need it typed. The caller frees it. */
char *shell_quoted(const char *word);
