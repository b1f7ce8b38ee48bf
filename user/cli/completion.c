/* waybill completion: scripts for bash and zsh, written from the commands' tables. */
#include "cli/help.h"

#define NOTICE "# Made by `waybill completion %s`; do not edit.\n"

static bool takes_folder(const struct flag *flag)
{
	return strcmp(flag->value, "DIR") == 0 || strcmp(flag->value, "CGROUP") == 0;
}

static bool takes_file(const struct flag *flag)
{
	return strcmp(flag->value, "FILE") == 0 || strcmp(flag->value, "OUT") == 0 ||
	       strcmp(flag->value, "NEW") == 0 || strcmp(flag->value, "OBJECT") == 0;
}

static void print_choices(FILE *out, const struct flag *flag)
{
	for (size_t i = 0; flag->choice(i); i++)
		fprintf(out, "%s%s", i ? " " : "", flag->choice(i));
}

static void print_bash_value(FILE *out, const struct command *command, const struct flag *flag)
{
	fprintf(out, "\t\t%s:--%s", command->name, flag->name);
	if (flag->alias)
		fprintf(out, " | %s:--%s", command->name, flag->alias);
	if (flag->letter)
		fprintf(out, " | %s:-%c", command->name, flag->letter);
	if (flag->choice) {
		fputs(") value=(-W '", out);
		print_choices(out, flag);
		fputs("') ;;\n", out);
	} else {
		fprintf(out, ") value=(%s) ;;\n",
			takes_folder(flag) ? "-d"
			: takes_file(flag) ? "-f"
					   : "-W ''");
	}
}

static const char bash_head[] =
	"# shellcheck shell=bash\n"
	"\n"
	"# Sets `value` to compgen's arguments if flag $2 of command $1 takes a value.\n"
	"_waybill_value() {\n"
	"\tvalue=()\n"
	"\tcase $1:$2 in\n";

static const char bash_tail[] = "\tesac\n"
				"\t# Bash breaks --flag=value into three words.\n"
				"\t[[ $word == = ]] && word=\n"
				"\t[[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD - 2]}\n"
				"\t_waybill_value \"$command\" \"$flag\"\n"
				"\tif ((COMP_CWORD == 1)) || [[ $command == help ]]; then\n"
				"\t\tvalue=(-W \"$commands --help --version\")\n"
				"\telif [[ ${value[0]} == -W && $word == *,* ]]; then\n"
				"\t\tvalue+=(-P \"${word%,*},\")\n"
				"\t\tword=${word##*,}\n"
				"\telif ((${#value[@]} == 0)); then\n"
				"\t\tif [[ $word == -* ]]; then\n"
				"\t\t\tvalue=(-W \"$flags\")\n"
				"\t\telif [[ $command == record && $flag == -- ]]; then\n"
				"\t\t\tvalue=(-c)\n"
				"\t\telse\n"
				"\t\t\tvalue=(-f)\n"
				"\t\tfi\n"
				"\tfi\n"
				"\tmapfile -t COMPREPLY < <(compgen \"${value[@]}\" -- \"$word\")\n"
				"}\n"
				"\n"
				"complete -o filenames -F _waybill waybill\n";

static void print_bash(FILE *out)
{
	const struct command *command;
	const struct flag *flag;

	fprintf(out, NOTICE "%s", "bash", bash_head);
	for (size_t i = 0; (command = command_at(i)); i++)
		for (size_t j = 0; (flag = command_flag_at(command, j)); j++)
			if (flag->value)
				print_bash_value(out, command, flag);
	fputs("\tesac\n}\n\n_waybill() {\n"
	      "\tlocal command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]}\n"
	      "\tlocal flag=${COMP_WORDS[COMP_CWORD - 1]} flags='' value\n"
	      "\tlocal commands='",
	      out);
	for (size_t i = 0; (command = command_at(i)); i++)
		fprintf(out, "%s ", command->name);
	fputs("help'\n\n\tcase $command in\n", out);
	for (size_t i = 0; (command = command_at(i)); i++) {
		fprintf(out, "\t\t%s) flags='", command->name);
		for (size_t j = 0; (flag = command_flag_at(command, j)); j++)
			fprintf(out, "%s--%s", j ? " " : "", flag->name);
		fputs("' ;;\n", out);
	}
	fputs(bash_tail, out);
}

/* For use inside single quotes, and inside the brackets of an _arguments spec. */
static void print_zsh_text(FILE *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", out);
		else
			fprintf(out, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
	}
}

static void print_zsh_flag(FILE *out, const struct flag *flag, bool by_letter)
{
	if (by_letter)
		fprintf(out, " \\\n\t\t'*-%c%s[", flag->letter, flag->value ? "+" : "");
	else
		fprintf(out, " \\\n\t\t'*--%s%s[", flag->name, flag->value ? "=" : "");
	print_zsh_text(out, flag->help);
	fputs(flag->value ? "]:" : "]'", out);
	if (!flag->value)
		return;
	print_zsh_text(out, flag->value);
	if (flag->choice) {
		fputs(ends_with(flag->value, ",...") ? ":_sequence compadd - " : ":compadd - ",
		      out);
		print_choices(out, flag);
		fputc('\'', out);
	} else {
		fprintf(out, ":%s'",
			takes_folder(flag) ? "_files -/"
			: takes_file(flag) ? "_files"
					   : " ");
	}
}

static void print_zsh(FILE *out)
{
	const struct command *command;
	const struct flag *flag;

	fprintf(out, "#compdef waybill\n" NOTICE "\nlocal -a commands=(\n", "zsh");
	for (size_t i = 0; (command = command_at(i)); i++) {
		fprintf(out, "\t'%s:", command->name);
		print_zsh_text(out, command->summary);
		fputs("'\n", out);
	}
	fputs(")\n\nif ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n"
	      "\t_describe command commands\n\treturn\nfi\n"
	      "shift words\n((CURRENT--))\n\ncase $words[1] in\n",
	      out);
	for (size_t i = 0; (command = command_at(i)); i++) {
		fprintf(out, "%s)\n\t_arguments -s -S", command->name);
		for (size_t j = 0; (flag = command_flag_at(command, j)); j++) {
			print_zsh_flag(out, flag, false);
			if (flag->letter)
				print_zsh_flag(out, flag, true);
		}
		fprintf(out, " \\\n\t\t'%s'\n\t;;\n",
			command->runs_operands ? "*::command:_normal" : "*:file:_files");
	}
	fputs("esac\n", out);
}

static const char *shell_name(size_t index)
{
	return index == 0 ? "bash" : index == 1 ? "zsh" : NULL;
}

static struct error *run_completion(struct invocation *invocation)
{
	const char *shell = invocation->operands[0];

	if (strcmp(shell, "bash") == 0)
		print_bash(stdout);
	else if (strcmp(shell, "zsh") == 0)
		print_zsh(stdout);
	else
		return error_unknown_word("shell", shell, shell_name);
	return NULL;
}

static const struct example examples[] = {
	{ "source <(waybill completion bash)", "complete in this shell" },
	{ "waybill completion zsh > ~/.zfunc/_waybill", "for a folder on zsh's fpath" },
	{ 0 },
};

static const struct command completion_command = {
	.name = "completion",
	.summary = "print a completion script for bash or zsh",
	.operands = "SHELL",
	.description = "Prints a completion script for bash or zsh. An installed waybill has both "
		       "in place already.",
	.examples = examples,
	.rank = 140,
	.min_operands = 1,
	.max_operands = 1,
	.run = run_completion,
};
REGISTER_COMMAND(completion_command);
