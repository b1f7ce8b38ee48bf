// The small file that the build workload compiles.
#include <map>
#include <string>

int tally(const char *const *words)
{
	std::map<std::string, int> counts;

	for (; *words; words++)
		counts[*words]++;
	return static_cast<int>(counts.size());
}
