#include "cli/table_flags.h"

struct error *flag_keys(const struct flag *flag, const char *value)
{
	AUTO_FREE char *copy = xstrdup(value);

	for (char *rest = copy; rest;) {
		const char *name = strsep(&rest, ",");
		enum key key = key_from_name(name);

		if (key == KEY_COUNT)
			return error_unknown_word("key", name, flag->choice);
		keys_add(flag->target, key);
	}
	return NULL;
}

struct error *flag_percent(const struct flag *flag, const char *value)
{
	char *end;
	double percent = strtod(value, &end);

	if (end == value || end[*end == '%'] || !(percent >= 0 && percent <= 100))
		return error_usage("'%s' is not a percentage from 0 to 100", value);
	*(double *)flag->target = percent;
	return NULL;
}
