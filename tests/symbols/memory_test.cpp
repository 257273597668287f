// Tests that no process can make the symbolizer exceed its memory limit, as measured by the
// allocator.
#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/clock.h"
#include "base/strings.h"
#include "symbols/files/regular_file.h"
#include "symbols/rig.h"

namespace perftally::test {
namespace {

std::size_t allocated_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

Pid absent_pid(std::uint64_t index) {
  return static_cast<Pid>(raw(kGone) + 1 + static_cast<int>(index));
}

TEST(AddressSpaces, OfChildrenShareTheirParentsMappings) {
  const RecordedMachine machine;
  Rig rig(&machine);
  const std::size_t before = allocated_bytes();
  for (std::uint64_t i = 0; i < 2000; ++i) rig.tell(kGone, MappingRecord{i * 16, 8, i, "/no/file"});
  for (std::uint64_t i = 0; i < 500; ++i) {
    rig.tell(absent_pid(i), ForkRecord{.parent_process = kGone});
    rig.tell(absent_pid(i), MappingRecord{i * 64, 8, 0, "/no/other"});
  }
  // A copy for each child would take 80 MB.
  EXPECT_LT(allocated_bytes(), before + (8 << 20));
  rig.sample(absent_pid(1), 64);
  rig.sample(absent_pid(2), 64);
  EXPECT_EQ(rig.names(), (Words{"other+0x0", "file+0x4"}));
}

class LimitedNames : public testing::Test {
 protected:
  static constexpr std::size_t kLimit = 2 << 20;

  void SetUp() override {
    rig.tell(kGone, CommRecord{.is_exec = true});
    rig.tell(kGone, mapping_of(red, kBase));
    before = allocated_bytes();
  }

  // Expects that another process keeps its symbols, and that one warning gives the cause.
  void expect_bounded(const std::string& cause) {
    EXPECT_LT(allocated_bytes(), before + kLimit);
    rig.names();
    EXPECT_EQ(rig.name_at(kGone, address), "red");
    EXPECT_EQ(
        std::ranges::count_if(
            rig.warnings, [&](const std::string& text) { return text.find(cause) != text.npos; }),
        1)
        << join(rig.warnings, "\n");
  }

  // Builds a library with the function `red` and a symbol whose name has that many bytes.
  std::string with_long_symbol(std::size_t bytes) const {
    return build_library(folder, "long",
                         fmt::format("extern \"C\" int red(int x) {{ return x * 7; }}\n"
                                     "__attribute__((visibility(\"hidden\"))) int {};",
                                     std::string(bytes, 'x')));
  }

  // Thirty processes each have a sample in a program of their own.
  void run_and_delete_programs(const std::function<void(std::uint64_t)>& after_each) {
    const std::string program = with_long_symbol(100'000);
    for (int i = 0; i < 30; ++i) std::filesystem::copy(program, folder / std::to_string(i));
    MappingRecord mapping = mapping_of(program, kBase);
    for (std::uint64_t i = 0; i < 30; ++i) {
      mapping.path = folder / std::to_string(i);
      mapping.inode = stamp_at(mapping.path)->inode;
      rig.tell(absent_pid(i), mapping);
      std::filesystem::remove(mapping.path);
      rig.sample(absent_pid(i), address);
      after_each(i);
    }
  }

  TempFolder folder;
  std::string red = build_named(folder, "red");
  std::uint64_t address = kBase + address_in(red, "red");
  Rig rig{nullptr, {.max_bytes = kLimit}};
  std::size_t before = 0;
};

TEST_F(LimitedNames, WithstandManyMappings) {
  for (std::uint64_t i = 0; i < 30'000; ++i)
    rig.tell(absent_pid(0), MappingRecord{i * 16, 8, 0, "//anon"});
  expect_bounded("the mappings");
}

TEST_F(LimitedNames, WithstandManyProcesses) {
  for (std::uint64_t i = 0; i < 20'000; ++i)
    rig.tell(absent_pid(i), ForkRecord{.parent_process = kGone});
  expect_bounded("the list of processes");
}

TEST_F(LimitedNames, WithstandManyFiles) {
  for (std::uint64_t i = 0; i < 1000; ++i)
    rig.tell(absent_pid(0), MappingRecord{i * 16, 8, 0, fmt::format("/no/{:03000}", i)});
  expect_bounded("the list of mapped files");
}

TEST_F(LimitedNames, WithstandManyAddresses) {
  rig.tell(absent_pid(0), MappingRecord{0, 1 << 30, 0, "//anon"});
  for (std::uint64_t at = 0; at < 50'000; ++at)
    EXPECT_EQ(rig.symbolizer.locate(absent_pid(0), {.user = std::span(&at, 1)}).size(), 1U);
  expect_bounded("the sampled addresses");
}

TEST_F(LimitedNames, WithstandAHugePerfMap) {
  const std::string path = fmt::format("/tmp/perf-{}.map", getpid());
  {
    std::ofstream map(path);
    for (int i = 0; i < 30'000; ++i) map << fmt::format("{:x} 1 {:050}\n", i, i);
  }
  rig.tell(own_pid(), CommRecord{.is_exec = true});
  rig.tell(own_pid(), MappingRecord{0, 1 << 30, 0, "//anon"});
  EXPECT_EQ(rig.name_at(own_pid(), 1), "[jit]");
  std::filesystem::remove(path);
  expect_bounded("the perf maps");
}

TEST_F(LimitedNames, ReadOnlyWhatIsNeededOfAHugeSymbolTable) {
  rig.tell(absent_pid(0), mapping_of(with_long_symbol(3 << 20), kBase));
  EXPECT_EQ(rig.name_at(absent_pid(0), address), "red");
  EXPECT_LT(allocated_bytes(), before + kLimit);
}

TEST_F(LimitedNames, OutlastTheFirstProcessOfAProgramThatCannotBeCopied) {
  for (const bool overlap : {false, true}) {
    const std::string program = with_long_symbol(300'000);
    const Library library(program);
    // Without root, a deleted file is found only among a process's descriptors.
    const Fd file = open_regular(program);
    Rig limited(nullptr, {.max_bytes = kLimit});
    limited.tell(absent_pid(0), mapping_of(program, kBase));
    std::filesystem::remove(program);
    if (!overlap) limited.tell(absent_pid(0), ExitRecord());
    limited.symbolizer.adopt(own_pid());
    if (overlap) limited.tell(absent_pid(0), ExitRecord());
    EXPECT_EQ(limited.name_at(own_pid(), library.address_of("red")), "red") << overlap;
  }
}

TEST_F(LimitedNames, BlameOnlyTheLimitForAProgramThatCouldNotBeCopied) {
  const std::string program = with_long_symbol(300'000);
  rig.tell(absent_pid(0), mapping_of(program, kBase));
  std::filesystem::remove(program);
  rig.name_at(absent_pid(0), address);
  ASSERT_EQ(rig.warnings.size(), 1U) << join(rig.warnings, "\n");
  EXPECT_NE(rig.warnings[0].find("the symbols of one file"), std::string::npos);
}

TEST_F(LimitedNames, WithstandManyDeletedPrograms) {
  run_and_delete_programs([](std::uint64_t) {});
  expect_bounded("the symbols of deleted programs");
}

TEST_F(LimitedNames, FreeTheTablesOfProgramsThatHaveEnded) {
  run_and_delete_programs([&](std::uint64_t index) {
    rig.tell(absent_pid(index), ExitRecord());
    for (std::uint64_t step = 1; step <= 4; ++step) {
      rig.symbolizer.advance(now_ns() + (4 * index + step) * 10 * kNsPerSecond);
      rig.poll();
    }
  });
  EXPECT_LT(allocated_bytes(), before + kLimit);
  EXPECT_EQ(rig.names(), Words(30, "red"));
}

}  // namespace
}  // namespace perftally::test
