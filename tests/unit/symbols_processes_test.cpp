// Address spaces through forks, execs and exits, and the maps of JIT compilers.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/clock.h"
#include "unit/property.h"
#include "unit/symbols_rig.h"

namespace perftally::test {
namespace {

const RecordedMachine kNoFacts;

std::uint64_t any_below(std::uint64_t limit) {
  return *rc::gen::resize(100, rc::gen::inRange<std::uint64_t>(0, limit));
}

TEST(AddressSpaces, AgreeWithATableOfEveryAddress) {
  expect_property([] {
    constexpr std::uint64_t kAddresses = 24;
    using Table = std::map<std::uint64_t, std::string>;
    std::array<Table, 3> tables;
    Rig rig(&kNoFacts);
    Words expected;
    for (int step = 0; step < 40; ++step) {
      const std::uint64_t index = any_below(3);
      const std::uint64_t other = any_below(3);
      const auto pid = static_cast<Pid>(index + 1);
      Table& table = tables[index];
      if (const std::uint64_t action = any_below(8); action == 0) {
        rig.tell(pid, CommRecord{.is_exec = other != 0});
        if (other != 0) table.clear();
      } else if (action <= 2) {
        rig.tell(pid, ForkRecord{.is_made_up = action == 2,
                                 .parent_process = static_cast<Pid>(other + 1)});
        if (action == 1) table = Table(tables[other]);
      } else {
        const MappingRecord mapping{any_below(kAddresses), any_below(12), any_below(99),
                                    fmt::format("/no/such/file{}", other)};
        rig.tell(pid, mapping);
        for (std::uint64_t i = 0; i < mapping.size; ++i)
          table[mapping.start + i] = fmt::format("file{}+{:#x}", other, mapping.offset + i);
      }
      const std::uint64_t address = any_below(kAddresses);
      rig.sample(static_cast<Pid>(other + 1), address);
      expected.push_back(tables[other].contains(address) ? tables[other][address] : "[unknown]");
    }
    RC_ASSERT(rig.names() == expected);
  });
}

TEST(AddressSpaces, LookUpCallersAtTheirCallsAndJoinUnknownFrames) {
  Rig rig(&kNoFacts);
  rig.tell(kGone, MappingRecord{0x1000, 0x1000, 0, "/no/file"});
  const std::vector<std::uint64_t> user{0x1000, 0x1000, 7, 8, 0x2000, 9};
  rig.sample(kGone, {.user = user});
  rig.sample(kGone, RawStack());
  EXPECT_EQ(rig.names(), (Words{"file+0x0;[unknown];file+0xfff;[unknown]", "[unknown]"}));
}

TEST(AddressSpaces, LastUntilAWhileAfterTheLastThread) {
  Rig rig(&kNoFacts);
  const Tid worker{7};
  const auto at = [&](std::uint64_t second, Rig::Body body, Tid tid = leader_of(kGone)) {
    rig.tell({second * kNsPerSecond, kGone, tid, std::move(body)});
  };
  at(1, MappingRecord{0x1000, 0x1000, 0, "/no/file"});
  at(2, ForkRecord{.parent_process = kGone}, worker);
  at(3, ExitRecord());
  at(100, ExitRecord(), worker);
  at(101, OtherRecord());
  rig.sample(kGone, 0x1001);
  at(200, OtherRecord());
  at(300, OtherRecord());
  rig.sample(kGone, 0x1001);
  EXPECT_EQ(rig.names(), (Words{"file+0x1", "[unknown]"}));
}

class JitMaps : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::remove(path); }
  void TearDown() override { std::filesystem::remove(path); }

  void write(std::string_view text, std::ios::openmode mode = std::ios::trunc) const {
    std::ofstream(path, mode) << text;
  }
  static void map_memory(Rig& rig) {
    rig.tell(own_pid(), CommRecord{.is_exec = true});
    rig.tell(own_pid(), MappingRecord{0, 0x1000, 0x5000, "//anon"});
  }
  static std::string first_name() {
    Rig rig;
    map_memory(rig);
    return rig.name_at(own_pid(), 0x10);
  }

  std::string path = fmt::format("/tmp/perf-{}.map", getpid());
};

TEST_F(JitMaps, GiveEachAddressToTheNewestLineThatCoversIt) {
  expect_property([this] {
    Rig rig;
    map_memory(rig);
    Words expected(32, "[jit]");
    for (int round = 0; round < 3; ++round) {
      const bool is_new = round == 0 || any_below(4) == 0;
      std::string text = fmt::format("round {}\n", round);
      if (is_new) expected.assign(32, "[jit]");
      for (std::uint64_t left = any_below(6); left > 0; --left) {
        const std::uint64_t start = any_below(24);
        const std::uint64_t size = any_below(9);
        const std::string name = fmt::format("JS:*f {} {}", round, left);
        text += any_below(2) == 0
                    ? fmt::format("{:x} {:x} {}\n", start, size, name)
                    : fmt::format("{:#x} {:#x} {}\r\n\n1 zz x\n1 9\n", start, size, name);
        std::fill_n(&expected[start], size, name);
      }
      write(text, is_new ? std::ios::trunc : std::ios::app);
      for (std::uint64_t address = 0; address < 32; ++address) rig.sample(own_pid(), address);
      RC_ASSERT(rig.names() == expected);
    }
  });
}

TEST_F(JitMaps, AreReadAfterTheProcessAndTheFileHaveGone) {
  Rig rig;
  map_memory(rig);
  rig.sample(own_pid(), 0x10);
  write(std::string(3 << 20, 'x') + "\n10 8 late");
  rig.tell(own_pid(), ExitRecord());
  std::filesystem::remove(path);
  EXPECT_EQ(rig.names(), Words{"late"});
  EXPECT_EQ(rig.code.modules().at(0).kind, Module::Kind::kJit);
}

TEST_F(JitMaps, MustBeRegularFilesOfTheProcessAndItsTime) {
  write("10 8 name\n");
  EXPECT_EQ(first_name(), "name");
  if (chown(path.c_str(), 12345, 12345) == 0) {
    EXPECT_EQ(first_name(), "[jit]");
    ASSERT_EQ(chown(path.c_str(), 0, 0), 0);
  }
  output_of({"touch", "-d", "yesterday", path});
  EXPECT_EQ(first_name(), "[jit]");

  const TempFolder folder;
  std::filesystem::remove(path);
  std::filesystem::create_symlink(folder.write("map", "10 8 name\n"), path);
  EXPECT_EQ(first_name(), "[jit]");
  std::filesystem::remove(path);
  mkfifo(path.c_str(), 0600);
  EXPECT_EQ(first_name(), "[jit]");
}

// It costs its owner nothing, and would be read again for each interval.
TEST_F(JitMaps, AreRefusedIfSparse) {
  write("10 8 name\n");
  std::filesystem::resize_file(path, 1 << 30);
  EXPECT_EQ(first_name(), "[jit]");
}

TEST_F(JitMaps, AreRefusedBeyondTheLimit) {
  write("10 8 name\n");
  std::filesystem::resize_file(path, (1 << 30) + 1);
  Rig rig;
  map_memory(rig);
  EXPECT_EQ(rig.name_at(own_pid(), 0x10), "[jit]");
  ASSERT_EQ(rig.warnings.size(), 1U);
  EXPECT_NE(rig.warnings[0].find("1 GiB"), std::string::npos);
}

}  // namespace
}  // namespace perftally::test
