// Reports with profiles, made by hand or at random.
#pragma once

#include "formats/writer.h"

namespace perftally::test {

struct MadeSample {
  // Functions, the outermost first.
  std::vector<std::string> stack;
  std::uint64_t count = 1;
  std::uint64_t samples = 1;
  std::uint32_t event = 0;
  std::string binary = "/bin/app";
};

class RunMaker {
 public:
  // An event whose name ends in "clock" is in nanoseconds.
  RunMaker(const Keys& keys, const std::vector<std::string>& events);

  // Takes the samples that follow.
  RunMaker& row(RowLabel label = {});
  // With an empty stack, the count is the row's alone.
  RunMaker& add(const MadeSample& sample);
  RunMaker& add_to_no_row(std::uint64_t count, std::uint32_t event = 0);
  Report finish();

  Report report;
  std::shared_ptr<Profile> profile = std::make_shared<Profile>();
  // Of the next new location. Each sample's frames get new ones.
  std::uint64_t offset = 0x1000;

 private:
  std::map<std::string, ModuleId> modules_;
};

RowLabel thread_label(int pid, int tid, std::string_view comm);

// It sets every field that a saved profile holds. One seed gives one run, on every machine, and
// fixtures/version1.pprof is one of them: fields of later versions need a function of their own.
Report random_run(std::uint64_t seed);

// What `write` gives to its sink.
std::string gathered(const std::function<void(const Sink&)>& write);

}  // namespace perftally::test
