#include "trace/clones.h"

#include "base/util.h"

/* 0 unless `text` starts with such a suffix. */
static size_t suffix_length(const char *text)
{
	static const char *const words[] = { ".constprop.", ".isra.",        ".lto_priv.",
					     ".llvm.",      ".specialized.", ".__uniq." };

	for (size_t i = 0; *text == '.' && i < ARRAY_SIZE(words); i++) {
		size_t length = strlen(words[i]);
		size_t digits =
			starts_with(text, words[i]) ? strspn(text + length, "0123456789") : 0;

		if (digits && strchr(".", text[length + digits]))
			return length + digits;
	}
	return 0;
}

char *without_clone_suffixes(const char *name)
{
	char *plain = xstrdup(name), *end = plain;

	while (*name) {
		size_t skipped = suffix_length(name);

		if (!skipped)
			*end++ = *name++;
		name += skipped;
	}
	*end = '\0';
	return plain;
}

bool is_function_or_clone(const char *name, const char *function)
{
	if (!name || !starts_with(name, function))
		return false;
	name += strlen(function);
	while (suffix_length(name))
		name += suffix_length(name);
	return !*name;
}
