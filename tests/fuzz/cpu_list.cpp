// Fuzzes the parsers of CPU lists and CPU masks.
#include "base/cpu_list.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "fuzz/invariants.h"
#include "fuzz/targets.h"

namespace perftally::test {
namespace {

void require_ordered(const CpuList& cpus) {
  require(std::adjacent_find(cpus.begin(), cpus.end(), std::greater_equal()) == cpus.end(),
          "CPUs are sorted, without repeats");
  const auto again = [&] { return parse_cpu_list(format_cpu_list(cpus)); };
  require(require_no_error("a printed list is read", again) == cpus,
          "a printed list means the same");
}

// The parser accepted the text, so it has only numbers and dashes between two numbers.
void require_listed(const std::string& text, const CpuList& cpus) {
  std::vector<std::pair<long, long>> ranges;
  bool joins = false;
  for (const char* at = text.c_str(); *at != '\0';) {
    if (std::isdigit(static_cast<unsigned char>(*at)) == 0) {
      joins |= *at++ == '-';
      continue;
    }
    char* end = nullptr;
    const long number = std::strtol(at, &end, 10);
    at = end;
    if (!std::exchange(joins, false)) ranges.emplace_back(number, number);
    ranges.back().second = number;
  }
  std::sort(ranges.begin(), ranges.end());
  CpuList listed;
  long next = 0;
  for (const auto& [first, last] : ranges)
    for (next = std::max(next, first); next <= last; ++next)
      listed.push_back(Cpu{static_cast<int>(next)});
  require(cpus == listed, "a list has the CPUs that it names");
}

void require_masked(std::string_view text, const CpuList& cpus) {
  std::size_t bits = 0;
  for (const char digit : text)
    bits += static_cast<std::size_t>(
        std::popcount(std::strtoul(std::string(1, digit).c_str(), nullptr, 16)));
  require(cpus.size() == bits, "a mask has a CPU for each bit");
}

}  // namespace

void fuzz_cpu_list(std::string_view text) {
  const bool is_mask = text.size() % 4 == 3;
  const CpuList cpus = is_mask ? parse_cpu_mask(text) : parse_cpu_list(text);
  is_mask ? require_masked(text, cpus) : require_listed(std::string(text), cpus);
  require_ordered(cpus);

  const CpuList some{Cpu{0}, Cpu{2}, Cpu{3}, Cpu{64}, Cpu{kMaxCpus - 1}};
  require(unite(cpus, some).size() + intersect(cpus, some).size() == cpus.size() + some.size(),
          "each CPU is in the union, and the shared ones in the intersection");
}

}  // namespace perftally::test
