// Gives a compiler some templates to work on.
#include <map>
#include <string>

std::map<std::string, int> count_words(const std::string &text)
{
	std::map<std::string, int> counts;

	for (std::size_t at = 0, end; (end = text.find(' ', at)) != std::string::npos; at = end + 1)
		counts[text.substr(at, end - at)]++;
	return counts;
}
