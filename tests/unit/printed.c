#include "printed.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

const struct terminal *printed_open(struct printed *printed)
{
	printed_deinit(printed);
	printed->terminal.out = open_memstream(&printed->text, &printed->size);
	return &printed->terminal;
}

const char *printed_text(struct printed *printed)
{
	fflush(printed->terminal.out);
	return printed->text;
}

void assert_printed(struct printed *printed, const char *piece)
{
	AUTO_BUFFER struct buffer squeezed = { 0 };
	char last = '\n';

	for (const char *at = printed_text(printed); *at; last = *at++)
		if (*at != ' ' || (last != ' ' && last != '\n'))
			buffer_append(&squeezed, at, 1);
	if (!strstr(buffer_string(&squeezed), piece))
		fail_msg("expected:\n%s\nin:\n%s", piece, buffer_string(&squeezed));
}

void printed_deinit(struct printed *printed)
{
	if (printed->terminal.out)
		fclose(TAKE(printed->terminal.out));
	free(TAKE(printed->text));
}
