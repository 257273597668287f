// Tests the Symbolizer's interfaces: stack segments, the observer, and batches on another thread.
#include <fmt/core.h>

#include <future>

#include "symbols/harness.h"

namespace perftally::test {
namespace {

TEST(StackSegments, AreSymbolizedByKindInTheirOrder) {
  const RecordedMachine machine;
  Harness harness(&machine);
  harness.feed(kExitedPid, MappingRecord{0x1000, 0x1000, 0, "/no/file"});
  const std::array<std::uint64_t, 2> frames{0x1010, 0x1020};
  const RawStack stack{{FrameKind::kKernel},
                       {FrameKind::kUser, frames},
                       {FrameKind::kKernel, std::span(frames).first(1)},
                       {FrameKind::kUser, std::span(frames).last(1)}};
  harness.sample(kExitedPid, stack);
  harness.sample(kExitedPid, stack.leaf());
  EXPECT_EQ(harness.names(), (Words{"file+0x10;file+0x1f;[kernel];file+0x20", "file+0x10"}));
}

struct LoggingObserver : ProcessObserver {
  void on_mapping(Pid, const MappingRecord& mapping,
                  const std::shared_ptr<Binary>& binary) override {
    log.push_back("map " + mapping.path);
    binaries[mapping.path].push_back(binary);
  }
  void on_fork(Pid parent, Pid child) override {
    log.push_back(fmt::format("fork {} {}", raw(parent), raw(child)));
  }
  void on_exec(Pid pid) override { log.push_back(fmt::format("exec {}", raw(pid))); }
  void on_exit(Pid pid) override { log.push_back(fmt::format("exit {}", raw(pid))); }
  void before_jit_poll(Pid pid) override { log.push_back(fmt::format("poll {}", raw(pid))); }

  Words log;
  std::map<std::string, std::vector<std::shared_ptr<Binary>>> binaries;
};

class Observer : public testing::Test {
 protected:
  Observer() { harness.symbolizer.set_observer(&observer); }

  TempDir dir;
  std::string red = build_named(dir, "red");
  Harness harness;
  LoggingObserver observer;
};

TEST_F(Observer, HearsOfProcessesButNotOfThreadsBeforeTheirRecordsAreApplied) {
  const Pid child{5'000'001};
  const Tid thread{5'000'002};
  const MappingRecord mapping = mapping_of(red, kBase);
  for (const Record& record :
       {Harness::record(kExitedPid, mapping),
        Harness::record(kExitedPid, ForkRecord{.parent_process = kExitedPid}, thread),
        Harness::record(kExitedPid, ExitRecord(), thread),
        Harness::record(child, ForkRecord{.parent_process = kExitedPid}),
        Harness::record(child, CommRecord()), Harness::record(child, CommRecord{.is_exec = true}),
        Harness::record(child, mapping), Harness::record(child, ExitRecord())})
    harness.symbolizer.prefetch(record);

  EXPECT_EQ(observer.log, (Words{"map " + red, "fork 5000000 5000001", "exec 5000001", "map " + red,
                                 "exit 5000001"}));
  EXPECT_NE(observer.binaries[red].at(0), nullptr);
  EXPECT_EQ(observer.binaries[red].at(0), observer.binaries[red].at(1));
}

TEST_F(Observer, HearsOfTheMappingsOfARunningProcess) {
  const Library library(red);
  harness.symbolizer.add_running_process(own_pid());
  EXPECT_NE(observer.binaries[red].at(0), nullptr);
}

TEST_F(Observer, HearsOfJitCodeAndOfEachPollUntilItIsRemoved) {
  harness.feed(own_pid(), MappingRecord{0, 0x1000, 0, "//anon"});
  harness.poll();
  harness.symbolizer.set_observer(nullptr);
  harness.poll();
  EXPECT_EQ(observer.log, (Words{"map //anon", fmt::format("poll {}", raw(own_pid()))}));
  EXPECT_EQ(observer.binaries["//anon"].at(0), nullptr);
}

// This is meant for ThreadSanitizer too.
TEST(Batches, AreSymbolizedWhileTheirFilesAreUnwoundCopiedAndClosed) {
  const TempDir dir;
  const std::string file = build_named(dir, "red", {"-g"});
  const Library library(file);
  const std::uint64_t address = library.address_of("red");
  const UserState state{2, unwind_register_mask(), std::vector<std::uint64_t>(33, address)};
  for (int round = 0; round < 3; ++round) {
    Harness harness(nullptr, {.lines = true});
    Symbolizer& symbolizer = harness.symbolizer;
    // This leaves the file open and unread.
    symbolizer.add_running_processes();
    const LocationId id = symbolizer.locate(own_pid(), user_stack({&address, 1})).front();
    auto table = std::async(std::launch::async, &Symbolizer::symbolize, &symbolizer,
                            symbolizer.take_batch());
    harness.sample(own_pid(), stack_copy(state));
    harness.feed(own_pid(), MappingRecord{address, 1, 0, "//anon"});

    const LocationTable code = table.get();
    EXPECT_EQ(code.label_of(code[id].frames.at(0)), "red (red.cpp:1)");
    EXPECT_TRUE(harness.names().at(0).starts_with("red (red.cpp:1)"));
  }
}

}  // namespace
}  // namespace perftally::test
