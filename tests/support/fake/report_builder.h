// Builds Report values with profiles, sample by sample or at random, for tests of the formats.
#pragma once

#include "formats/writer.h"

namespace perftally::test {

struct FakeSample {
  // Functions, the outermost first.
  std::vector<std::string> stack;
  std::uint64_t count = 1;
  std::uint64_t samples = 1;
  std::uint32_t event = 0;
  std::string binary = "/bin/app";
};

class ReportBuilder {
 public:
  // An event whose name ends in "clock" is in nanoseconds.
  ReportBuilder(const Keys& keys, const std::vector<std::string>& events);

  // Starts a new row, which receives the samples that follow.
  ReportBuilder& row(RowLabel label = {});
  // A sample with an empty stack adds to its row but not to the profile.
  ReportBuilder& add(const FakeSample& sample);
  ReportBuilder& add_unattributed(std::uint64_t count, std::uint32_t event = 0);
  Report finish();

  Report report;
  std::shared_ptr<Profile> profile = std::make_shared<Profile>();
  // The offset of the next location. Every frame of every sample gets a new location.
  std::uint64_t offset = 0x1000;

 private:
  std::map<std::string, ModuleId> modules_;
};

RowLabel thread_label(int pid, int tid, std::string_view comm);

// Sets every field that a version 1 profile stores. A seed gives the same report on every machine,
// and fixtures/version1.pprof was made from one. So do not change this function: fields of later
// versions need their own.
Report random_report(std::uint64_t seed);

// Returns all that `write` passes to its sink.
std::string collect_output(const std::function<void(const Sink&)>& write);

}  // namespace perftally::test
