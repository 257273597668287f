#include "base/cpu_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <bitset>

#include "base/error.h"
#include "base/strings.h"

namespace perftally {

CpuList parse_cpu_list(std::string_view text) {
  std::bitset<kMaxCpus> members;
  for (const std::string_view range : split(text, ",\n")) {
    const std::size_t dash = range.find('-');
    const auto first = parse_digits(trim(range.substr(0, dash)), 10);
    const auto last =
        dash == std::string_view::npos ? first : parse_digits(trim(range.substr(dash + 1)), 10);
    if (!first || !last || *first > *last)
      throw Error(fmt::format("'{}' is not a CPU or a range of CPUs", range),
                  "write a list such as 0,2-5");
    if (*last >= kMaxCpus)
      throw Error(fmt::format("there is no CPU {}", *last),
                  fmt::format("CPU numbers are below {}", kMaxCpus));
    for (std::size_t cpu = *first; cpu <= *last; ++cpu) members.set(cpu);
  }

  CpuList cpus;
  for (int cpu = 0; cpu < kMaxCpus; ++cpu)
    if (members[static_cast<std::size_t>(cpu)]) cpus.push_back(Cpu{cpu});
  return cpus;
}

CpuList parse_cpu_mask(std::string_view text) {
  constexpr int kWordBits = 32;
  const std::vector<std::string_view> words = split(text, ",");
  CpuList cpus;
  int first = 0;
  for (auto word = words.rbegin(); word != words.rend(); ++word, first += kWordBits) {
    const auto bits = parse_digits(*word, 16);
    if (!bits || *bits >> kWordBits != 0 || (*bits != 0 && first >= kMaxCpus))
      throw Error(fmt::format("'{}' is not a mask of CPUs", text));
    for (int bit = 0; bit < kWordBits; ++bit)
      if (((*bits >> bit) & 1U) != 0) cpus.push_back(Cpu{first + bit});
  }
  return cpus;
}

std::string format_cpu_list(const CpuList& cpus) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0; first < cpus.size();) {
    std::size_t last = first;
    while (last + 1 < cpus.size() && raw(cpus[last + 1]) == raw(cpus[last]) + 1) ++last;
    ranges.push_back(first == last ? std::to_string(raw(cpus[first]))
                                   : fmt::format("{}-{}", raw(cpus[first]), raw(cpus[last])));
    first = last + 1;
  }
  return join(ranges, ",");
}

CpuList intersect(const CpuList& a, const CpuList& b) {
  CpuList both;
  std::set_intersection(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(both));
  return both;
}

CpuList unite(const CpuList& a, const CpuList& b) {
  CpuList either;
  std::set_union(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(either));
  return either;
}

bool holds(const CpuList& cpus, Cpu cpu) {
  return std::binary_search(cpus.begin(), cpus.end(), cpu);
}

}  // namespace perftally
