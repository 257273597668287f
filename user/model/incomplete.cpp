#include "model/incomplete.h"

#include <array>

namespace perftally {
namespace {

struct CauseWords {
  std::string_view name;
  std::string_view text;
  std::string_view remedy;
};

// In the order of Incomplete.
constexpr std::array kCauseWords{
    CauseWords{"throttled", "the kernel throttled a counter that also samples",
               "sample less often, or count with `perftally stat`"},
    CauseWords{"read", "a counter could not be read", ""},
    CauseWords{"cpu", "a CPU that came online was not counted", ""},
    CauseWords{"attach", "threads that were created during the attach may be left out", ""},
    CauseWords{"setuid",
               "the kernel stopped counting a task that ran a setuid, setgid or otherwise "
               "protected program",
               "the percpu engine counts it, with root or CAP_BPF and CAP_PERFMON"},
    CauseWords{"failure", "perftally failed before the end of the run", ""},
};

CauseWords words_for(Incomplete cause) {
  const auto index = static_cast<std::size_t>(cause);
  return index < kCauseWords.size() ? kCauseWords[index] : CauseWords{};
}

}  // namespace

std::string_view cause_name(Incomplete cause) {
  return words_for(cause).name;
}

std::string_view cause_text(Incomplete cause) {
  return words_for(cause).text;
}

std::string_view cause_remedy(Incomplete cause) {
  return words_for(cause).remedy;
}

}  // namespace perftally
