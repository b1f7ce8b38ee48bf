/* The commands' part of the manual page, in man(7) macros. */
#include "cli/help.h"
#include "cli/input.h"

/* A line of text. `quoted` words are set in bold. */
static void print_roff(FILE *out, const char *text)
{
	bool is_bold = false;

	for (const char *at = text; *at; at++) {
		if ((at == text || at[-1] == '\n') && (*at == '.' || *at == '\''))
			fputs("\\&", out);
		if (*at == '\n')
			fputs("\n.PP\n", out);
		else if (*at == '`')
			fputs((is_bold = !is_bold) ? "\\fB" : "\\fP", out);
		else if (*at == '-' || *at == '\\' || *at == '~')
			fputs(*at == '-' ? "\\-" : *at == '~' ? "\\(ti" : "\\e", out);
		else
			fputc(*at, out);
	}
}

static void print_entry(FILE *out, const char *term, const char *value, const char *text)
{
	fputs(".TP\n\\fB", out);
	print_roff(out, term);
	fputs(value ? "\\fR \\fI" : "", out);
	print_roff(out, value ?: "");
	fputs("\\fR\n", out);
	print_roff(out, text);
	fputc('\n', out);
}

static void print_flag(FILE *out, const struct flag *flag)
{
	AUTO_FREE char *text = flag_description(flag);
	AUTO_FREE char *term = flag->letter ? xasprintf("-%c, --%s", flag->letter, flag->name)
					    : xasprintf("--%s", flag->name);

	print_entry(out, term, flag->value, text);
}

static void print_command(FILE *out, const struct command *command)
{
	const struct flag *flag;

	fprintf(out, ".SS \"waybill %s [FLAGS]%s", command->name, command->operands ? " " : "");
	print_roff(out, command->operands ?: "");
	fputs("\"\n", out);
	print_roff(out, command->description ?: command->summary);
	fputc('\n', out);
	for (size_t i = 0; (flag = command_flag_at(command, i)) && flag != filter_flags; i++)
		if (flag->letter != 'h')
			print_flag(out, flag);
	if (command->takes_filters)
		fputs(".PP\nIt takes the\n.BR FILTERS .\n", out);
	fputs(".PP\nExamples:\n.RS\n", out);
	for (const struct example *example = command->examples; example && example->line; example++)
		print_entry(out, example->line, NULL, example->purpose ?: "");
	fputs(".RE\n", out);
}

void print_manual_commands(FILE *out)
{
	fputs(".SH COMMANDS\n", out);
	for (size_t i = 0; command_at(i); i++)
		print_command(out, command_at(i));
	fputs(".SH FILTERS\nA sample passes when it matches one value of each filter that is "
	      "given.\n",
	      out);
	for (const struct flag *flag = filter_flags; flag->name; flag++)
		print_flag(out, flag);
}
