// Tests which file is used for a mapping, in a live run and in a recording.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.h"
#include "symbols/files/file_time.h"
#include "symbols/files/regular_file.h"
#include "symbols/harness.h"
#include "symbols/process/mappings.h"

namespace perftally::test {
namespace {

// Two files that have different functions at one address.
class MappedFiles : public testing::Test {
 protected:
  std::string unsymbolized(const std::string& file) const {
    return fmt::format("{}+{:#x}", file, address - kBase);
  }

  TempDir dir;
  std::string red = build_named(dir, "red");
  std::string tan = build_named(dir, "tan");
  std::string program = dir.write("program", read_file(red));
  std::uint64_t address = kBase + address_in(red, "red");
};

TEST_F(MappedFiles, KeepTheirNamesWhenOverwrittenReplacedAndDeleted) {
  Harness harness;
  std::vector<Record> records;
  const auto run_it = [&] {
    records.push_back(Harness::record(kExitedPid, mapping_of(program, kBase)));
    harness.symbolizer.prefetch(records.back());
  };
  run_it();
  dir.write("program", read_file(tan));
  run_it();
  std::filesystem::rename(red, program);
  run_it();
  std::filesystem::remove(program);
  for (const Record& record : records) {
    harness.symbolizer.apply_record(record);
    harness.sample(kExitedPid, address);
  }
  EXPECT_EQ(harness.names(), (Words{"red", "tan", "red"}));
  EXPECT_EQ(harness.warnings, Words());
}

TEST_F(MappedFiles, AreRefusedIfChangedSinceTheRecord) {
  for (const char* how : {"--no-preserve=timestamps", "--preserve=timestamps"}) {
    Harness harness;
    const Record record = Harness::record(kExitedPid, mapping_of(program, kBase));
    // Wait, so that the write's timestamp is clearly later than the record's.
    let_files_age();
    output_of({"cp", how, tan, program});
    harness.feed(record);
    EXPECT_EQ(harness.name_at(kExitedPid, address), unsymbolized("program"));
    ASSERT_EQ(harness.warnings.size(), 1U);
    EXPECT_NE(harness.warnings[0].find(program), std::string::npos);
  }
}

TEST_F(MappedFiles, AreRejectedIfTimestampsAreAmbiguousAndTheProcessHasExited) {
  for (const std::uint64_t lag_ns : {0U, 4'000'000U, 20'000'000U}) {
    Harness harness;
    Record record = Harness::record(kExitedPid, mapping_of(program, kBase));
    dir.write("program", read_file(tan));
    // Imitate a write that came after the mapping, but whose timestamp lags by `lag_ns`.
    const std::int64_t mtime_ns = stamp_of(open_regular(program).get()).ctime_ns;
    record.time_ns += static_cast<std::uint64_t>(mtime_ns - wall_time_of(record.time_ns)) + lag_ns;
    harness.feed(record);
    harness.sample(kExitedPid, address);
    // A later run of the new contents proves nothing about the earlier one.
    harness.feed(kExitedPid, mapping_of(program, kBase));
    harness.sample(kExitedPid, address);
    harness.feed(record);
    harness.sample(kExitedPid, address);
    EXPECT_EQ(harness.names(), (Words{unsymbolized("program"), "tan", unsymbolized("program")}))
        << lag_ns;
  }
}

TEST_F(MappedFiles, ThatAreBrandNewHaveNamesWhileTheyAreMapped) {
  const Library library(dir.write("new", read_file(tan)));
  Harness harness;
  harness.symbolizer.add_running_process(own_pid());
  EXPECT_EQ(harness.name_at(own_pid(), library.address_of("tan")), "tan");
}

TEST(FileTimes, OfWholeSecondsMayBeTwoSecondsEarly) {
  constexpr std::int64_t kWholeSecond = 1'000'000'000;
  const std::uint64_t now = kernel_now_ns();
  const std::int64_t last_second = wall_time_of(now) / kWholeSecond * kWholeSecond - kWholeSecond;
  EXPECT_TRUE(is_certainly_before(last_second + 1, now));
  EXPECT_FALSE(is_certainly_before(last_second, now));
  EXPECT_TRUE(is_certainly_before(last_second - 2 * kWholeSecond, now));
}

TEST_F(MappedFiles, AreRejectedAtAnotherInodeAndSearchedForAgain) {
  Harness harness;
  MappingRecord mapping = mapping_of(tan, kBase);
  mapping.path = program;
  harness.feed(kExitedPid, mapping);
  EXPECT_EQ(harness.name_at(kExitedPid, address), unsymbolized("program"));
  std::filesystem::rename(tan, program);
  let_files_age();
  harness.feed(kExitedPid, mapping);
  EXPECT_EQ(harness.name_at(kExitedPid, address), "tan");
}

// Pads the file's DWARF. The default size is too large to be copied as soon as the file is mapped.
std::string with_large_dwarf(const TempDir& dir, const std::string& file,
                             std::size_t bytes = 65 << 20) {
  output_of({"objcopy", "--add-section",
             ".debug_padding=" + dir.write("padding", std::string(bytes, 'x')), file,
             dir / "large"});
  let_files_age();
  return dir / "large";
}

std::size_t open_descriptors() {
  return list_directory("/proc/self/fd").size();
}

std::size_t descriptors_under(const std::string& path) {
  std::size_t count = 0;
  for (const std::string& fd : list_directory("/proc/self/fd"))
    count += path_of(std::stoi(fd)).starts_with(path) ? 1U : 0U;
  return count;
}

TEST_F(MappedFiles, AreClosedWhenANewVersionWithTheirNameTakesTheirAddresses) {
  const std::string large = with_large_dwarf(dir, red);
  std::optional<Library> library(large);
  const std::uint64_t real = library->address_of("red");
  Harness harness(nullptr, {.lines = true});
  harness.symbolizer.add_running_process(own_pid());
  harness.sample(own_pid(), real);
  std::filesystem::remove(large);
  std::filesystem::rename(tan, large);
  ASSERT_EQ(descriptors_under(large), 1U);
  library.reset();
  library.emplace(large);
  std::filesystem::remove(large);
  // Only root can ask /proc for the inode. Others need the record.
  if (geteuid() != 0) harness.feed(own_pid(), MappingRecord{real, 1, 0, "//anon"});
  harness.poll();
  EXPECT_EQ(descriptors_under(large), 0U);
  EXPECT_EQ(harness.names(), Words{"red"});
}

TEST_F(MappedFiles, AreClosedAsSoonAsAnotherMappingOverlapsThem) {
  const MappingRecord mapping = mapping_of(with_large_dwarf(dir, red), kBase);
  Harness harness(nullptr, {.lines = true});
  harness.feed(kExitedPid, mapping);
  harness.sample(kExitedPid, user_stack(std::span(&address, 1)));
  harness.feed(kExitedPid, mapping);
  harness.feed(kExitedPid, MappingRecord{mapping.start + mapping.size, 1, 0, "//anon"});
  EXPECT_EQ(descriptors_under(mapping.path), 1U);
  std::filesystem::remove(mapping.path);
  harness.feed(kExitedPid, MappingRecord{address, 1, 0, "//anon"});
  EXPECT_EQ(descriptors_under(mapping.path), 0U);
  EXPECT_EQ(harness.names(), Words{"red"});
}

TEST_F(MappedFiles, ThatAreDeletedStayOpenOnlyUpToALimitInBytes) {
  const std::string large = with_large_dwarf(dir, red);
  std::filesystem::resize_file(large, 257 << 20);
  const Library library(large);
  Harness harness(nullptr, {.lines = true});
  harness.symbolizer.add_running_process(own_pid());
  harness.poll();
  EXPECT_EQ(descriptors_under(large), 1U);
  std::filesystem::remove(large);
  harness.poll();
  EXPECT_EQ(descriptors_under(large), 0U);
  EXPECT_EQ(harness.name_at(own_pid(), library.address_of("red")), "red");
}

TEST_F(MappedFiles, WithTensOfMegabytesOfTablesAreClosedAtOnce) {
  const MappingRecord mapping = mapping_of(with_large_dwarf(dir, red, 20 << 20), kBase);
  Harness harness(nullptr, {.lines = true});
  harness.feed(kExitedPid, mapping);
  EXPECT_EQ(descriptors_under(mapping.path), 0U);
  std::filesystem::remove(mapping.path);
  EXPECT_EQ(harness.name_at(kExitedPid, address), "red");
}

TEST_F(MappedFiles, FromBeforeTheRunAreClosedAtOnceIfTheirFileSystemCanBeUnmounted) {
  const std::string path = fmt::format("/dev/shm/perftally-test-{}", getpid());
  std::filesystem::copy(red, path);
  std::optional<Library> library(path);
  const std::uint64_t real = library->address_of("red");
  Harness harness;
  harness.symbolizer.add_running_processes();
  EXPECT_EQ(descriptors_under(path), 0U);
  std::filesystem::remove(path);
  if (real == 0) GTEST_SKIP() << "/dev/shm allows no programs";
  library.reset();
  EXPECT_EQ(harness.name_at(own_pid(), real), "red");
}

TEST_F(MappedFiles, WithLargeTablesGetNoNamesFromTheirSuccessors) {
  const std::string large = with_large_dwarf(dir, red);
  Harness kept(nullptr, {.lines = true});
  Harness overwritten(nullptr, {.lines = true});
  kept.feed(kExitedPid, mapping_of(large, kBase));
  overwritten.feed(kExitedPid, mapping_of(large, kBase));
  EXPECT_EQ(kept.name_at(kExitedPid, address), "red");
  dir.write("large", read_file(tan));
  EXPECT_EQ(kept.name_at(kExitedPid, address), "red");
  EXPECT_EQ(overwritten.name_at(kExitedPid, address), unsymbolized("large"));
}

TEST_F(MappedFiles, WithLargeTablesAreOpenOnlyWhileTheirProcessesHaveThemMapped) {
  for (const bool exits : {false, true}) {
    const std::string large = with_large_dwarf(dir, red);
    std::optional<Library> library(large);
    const std::uint64_t real = library->address_of("red");
    const std::size_t before = open_descriptors();
    Harness harness(nullptr, {.lines = true});
    harness.symbolizer.add_running_process(own_pid());
    harness.sample(own_pid(), real);
    std::filesystem::remove(large);
    harness.poll();
    EXPECT_GT(open_descriptors(), before);
    const std::size_t with_it = open_descriptors();
    if (exits) {
      harness.feed(own_pid(), ExitRecord());
    } else {
      library.reset();
      harness.poll();
    }
    // Without the exit, this program's own file may still be open.
    EXPECT_LE(open_descriptors(), exits ? before : with_it - 1);
    EXPECT_EQ(harness.names(), Words{"red"});
  }
}

TEST_F(MappedFiles, AreFoundInMemoryAndUnderOddPaths) {
  const Fd memory(memfd_create("code", MFD_CLOEXEC));
  ASSERT_EQ(write_all(memory.get(), read_file(tan)), 0);
  const Library in_memory(fmt::format("/proc/self/fd/{}", memory.get()));
  const std::string odd = dir.write("two  words\nand a line", read_file(red));
  const Library on_disk(odd);
  Harness harness;
  harness.symbolizer.add_running_process(own_pid());
  EXPECT_EQ(harness.name_at(own_pid(), in_memory.address_of("tan")), "tan");
  EXPECT_EQ(harness.name_at(own_pid(), on_disk.address_of("red")), "red");
  EXPECT_EQ(harness.code.modules().at(0).path, odd);
}

TEST_F(MappedFiles, AreClosedAtOnceAndKeepTheNamesAndLinesOfTheDebugFilesBesideThem) {
  const std::string full = build_named(dir, "red", {"-g", "-fvisibility=hidden"});
  output_of({"objcopy", "--only-keep-debug", full, program + ".debug"});
  output_of({"objcopy", "--strip-all", full, program});
  const std::size_t before = open_descriptors();
  Harness harness(nullptr, {.lines = true});
  harness.feed(kExitedPid, mapping_of(program, kBase));
  EXPECT_EQ(open_descriptors(), before);
  for (const std::string& file : {program, program + ".debug"}) std::filesystem::remove(file);
  EXPECT_EQ(harness.name_at(kExitedPid, kBase + address_in(full, "red")), "red (red.cpp:1)");
}

TEST_F(MappedFiles, LeaveMostDescriptorsToOthers) {
  std::vector<Library> libraries;
  libraries.reserve(15);
  for (int i = 0; i < 15; ++i) libraries.emplace_back(dir.write(std::to_string(i), read_file(red)));
  rlimit old{};
  getrlimit(RLIMIT_NOFILE, &old);
  const rlimit low{40, old.rlim_max};
  setrlimit(RLIMIT_NOFILE, &low);
  Harness harness;
  setrlimit(RLIMIT_NOFILE, &old);
  harness.symbolizer.add_running_processes();
  EXPECT_LE(descriptors_under(dir.path()), 10U);
  for (const Library& library : libraries) harness.sample(own_pid(), library.address_of("red"));
  EXPECT_EQ(harness.names(), Words(15, "red"));
}

TEST_F(MappedFiles, AreAllClosedAtTheEndOfARun) {
  const std::size_t before = open_descriptors();
  Harness harness;
  harness.symbolizer.add_running_processes();
  EXPECT_GT(open_descriptors(), before);
  harness.symbolizer.close_files();
  EXPECT_EQ(open_descriptors(), before);
}

// This happens when a library is loaded on an isolated CPU, which writes no records.
TEST_F(MappedFiles, ThatReplacedOthersWithoutARecordDoNotBearTheirNames) {
  const Library library(tan);
  const std::uint64_t real = library.address_of("tan");
  Harness harness;
  harness.symbolizer.expect_missing_records();
  harness.feed(own_pid(), CommRecord{.is_exec = true});
  harness.feed(own_pid(), mapping_of(red, real - (address - kBase)));
  harness.sample(own_pid(), real);
  let_files_age();
  harness.sample(own_pid(), real);
  EXPECT_EQ(harness.names(), (Words{"[unknown]", "tan"}));
}

TEST_F(MappedFiles, AreReadAgainAfterALoss) {
  const Library library(tan);
  const std::uint64_t real = library.address_of("tan");
  Harness harness;
  harness.feed(own_pid(), CommRecord{.is_exec = true});
  harness.feed(own_pid(), mapping_of(red, real - (address - kBase)));
  harness.feed(kExitedPid, mapping_of(red, kBase));
  harness.sample(own_pid(), real);
  harness.feed(own_pid(), LostRecord{1});
  harness.sample(own_pid(), real);
  harness.sample(kExitedPid, address);
  // What /proc shows now is from after this exec, which the next sample precedes.
  harness.feed(own_pid(), LostRecord{1});
  harness.symbolizer.prefetch(Harness::record(own_pid(), CommRecord{.is_exec = true}));
  harness.sample(own_pid(), real);
  EXPECT_EQ(harness.names(), (Words{"red", "tan", "[unknown]", "[unknown]"}));
}

TEST_F(MappedFiles, OfARecordingNeedTheRecordedBuildId) {
  const std::string id = build_id_of(tan);
  RecordedMachine machine;
  const auto name_with = [&](const MappingRecord& mapping,
                             const SymbolizeOptions& symbolize_options = {}) {
    Harness harness(&machine, symbolize_options);
    harness.feed(kExitedPid, mapping);
    std::string name = harness.name_at(kExitedPid, address);
    EXPECT_EQ(harness.warnings.size(), name == unsymbolized("program") ? 1U : 0U);
    return name;
  };
  MappingRecord mapping = mapping_of(program, kBase);
  EXPECT_EQ(name_with(mapping), "red");
  ++mapping.inode;
  EXPECT_EQ(name_with(mapping), unsymbolized("program"));
  mapping.inode = 0;
  EXPECT_EQ(name_with(mapping), "red");
  machine.build_ids[program] = id;
  EXPECT_EQ(name_with(mapping), unsymbolized("program"));
  dir.write(fmt::format("cache/.build-id/{}/{}/elf", id.substr(0, 2), id.substr(2)),
            read_file(tan));
  EXPECT_EQ(name_with(mapping, {.debug_dirs = {dir / "cache"}}), "tan");
  mapping.build_id = build_id_of(red);
  EXPECT_EQ(name_with(mapping), "red");
}

TEST_F(MappedFiles, OfARecordingDoNotShareTheIdOfTheirPath) {
  const MappingRecord first = mapping_of(program, kBase);
  const RecordedMachine machine{{{program, build_id_of(tan)}}};
  std::filesystem::rename(tan, program);
  Harness harness(&machine);
  for (const MappingRecord& mapping : {first, mapping_of(program, kBase)}) {
    harness.feed(kExitedPid, mapping);
    harness.sample(kExitedPid, address);
  }
  EXPECT_EQ(harness.names(), (Words{unsymbolized("program"), "tan"}));
}

TEST(ProcMaps, GiveTheExecutableMappings) {
  const auto mappings = parse_mappings(
      "1000-2000 r--p 00000000 fe:00 7    /data\n"
      "2000-5000 r-xp 00001000 103:0a 77    /a b\\012c (deleted)\n"
      "7000-8000 rwxp 00000000 00:00 0");
  ASSERT_EQ(mappings.size(), 2U);
  const MappingRecord& file = mappings[0];
  EXPECT_EQ(std::tie(file.start, file.size, file.offset, file.major, file.minor, file.inode),
            std::tuple(0x2000U, 0x3000U, 0x1000U, 0x103U, 10U, 77U));
  EXPECT_EQ(plain_path(file), "/a b\nc");
  EXPECT_EQ(kind_of(mappings[1]), MappingKind::kAnonymous);
}

}  // namespace
}  // namespace perftally::test
