#include "support/tools/go_pprof.h"

#include <sstream>

namespace perftally::test {

void GoPprof::require_go() const {
  if (go({"version"}).status == 0) return;
  GTEST_SKIP() << "this test needs Go, for go tool pprof";
}

Outcome GoPprof::go(const Words& arguments) const {
  return run(Words{"env", "HOME=" + folder.path(), "GOCACHE=" + folder / "cache", "GOPROXY=off",
                   "CGO_ENABLED=0", "go"} +
             arguments);
}

std::string GoPprof::pprof(const Words& arguments) const {
  const Outcome outcome = go(Words{"tool", "pprof"} + arguments);
  EXPECT_EQ(outcome.status, 0);
  std::istringstream remarks(outcome.err);
  for (std::string line; std::getline(remarks, line);)
    EXPECT_TRUE(line.starts_with("Generating report") || line.ends_with("as range, not regexp"))
        << line;
  return outcome.out;
}

PprofTop GoPprof::top(const std::string& path, const std::string& type, const Words& more) const {
  const bool is_bytes = type.ends_with("_space");
  std::istringstream lines(pprof(
      Words{"-top", "-nodefraction=0", "-sample_index=" + type, is_bytes ? "-unit=B" : "-unit=ns"} +
      more + Words{path}));
  PprofTop result;
  std::string line;
  while (std::getline(lines, line) && line.find("flat%") == std::string::npos)
    if (line.starts_with("Showing nodes"))
      result.total = std::stoll(line.substr(line.find("% of ") + 5));
  while (std::getline(lines, line)) {
    std::istringstream words(line);
    std::string flat;
    std::string share;
    std::string cumulative;
    std::string name;
    words >> flat >> share >> share >> cumulative >> share >> std::ws;
    if (!std::getline(words, name) || !share.ends_with('%')) continue;
    if (result.flat.empty()) result.first = name;
    result.flat[name] += std::stoll(flat);
    result.cumulative[name] += std::stoll(cumulative);
  }
  return result;
}

}  // namespace perftally::test
