// Tests which file is used for a mapping, in a live run and in a recording.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.h"
#include "symbols/files/regular_file.h"
#include "symbols/process/mappings.h"
#include "symbols/rig.h"

namespace perftally::test {
namespace {

// Two files that have different functions at one address.
class MappedFiles : public testing::Test {
 protected:
  std::string nameless(const std::string& file) const {
    return fmt::format("{}+{:#x}", file, address - kBase);
  }

  TempFolder folder;
  std::string red = build_named(folder, "red");
  std::string tan = build_named(folder, "tan");
  std::string program = folder.write("program", read_file(red));
  std::uint64_t address = kBase + address_in(red, "red");
};

TEST_F(MappedFiles, KeepTheirNamesWhenOverwrittenReplacedAndDeleted) {
  Rig rig;
  std::vector<Record> records;
  const auto run_it = [&] {
    records.push_back(Rig::record(kGone, mapping_of(program, kBase)));
    rig.symbolizer.foresee(records.back());
  };
  run_it();
  folder.write("program", read_file(tan));
  run_it();
  std::filesystem::rename(red, program);
  run_it();
  std::filesystem::remove(program);
  for (const Record& record : records) {
    rig.symbolizer.follow(record);
    rig.sample(kGone, address);
  }
  EXPECT_EQ(rig.names(), (Words{"red", "tan", "red"}));
  EXPECT_EQ(rig.warnings, Words());
}

TEST_F(MappedFiles, AreRefusedIfChangedSinceTheRecord) {
  for (const char* how : {"--no-preserve=timestamps", "--preserve=timestamps"}) {
    Rig rig;
    const Record record = Rig::record(kGone, mapping_of(program, kBase));
    // Wait, so that the write's timestamp is clearly later than the record's.
    let_files_age();
    output_of({"cp", how, tan, program});
    rig.tell(record);
    EXPECT_EQ(rig.name_at(kGone, address), nameless("program"));
    ASSERT_EQ(rig.warnings.size(), 1U);
    EXPECT_NE(rig.warnings[0].find(program), std::string::npos);
  }
}

TEST_F(MappedFiles, AreRefusedIfTheirTimesCannotTellAndTheirProcessesAreGone) {
  for (const std::uint64_t lag_ns : {0U, 4'000'000U, 20'000'000U}) {
    Rig rig;
    Record record = Rig::record(kGone, mapping_of(program, kBase));
    folder.write("program", read_file(tan));
    // Imitate a write that came after the mapping, but whose timestamp lags by `lag_ns`.
    const std::int64_t written_ns = stamp_of(open_regular(program).get()).touched_ns;
    record.time_ns +=
        static_cast<std::uint64_t>(written_ns - wall_time_of(record.time_ns)) + lag_ns;
    rig.tell(record);
    rig.sample(kGone, address);
    // A later run of the new contents proves nothing about the earlier one.
    rig.tell(kGone, mapping_of(program, kBase));
    rig.sample(kGone, address);
    rig.tell(record);
    rig.sample(kGone, address);
    EXPECT_EQ(rig.names(), (Words{nameless("program"), "tan", nameless("program")})) << lag_ns;
  }
}

TEST_F(MappedFiles, ThatAreBrandNewHaveNamesWhileTheyAreMapped) {
  const Library library(folder.write("new", read_file(tan)));
  Rig rig;
  rig.symbolizer.adopt(own_pid());
  EXPECT_EQ(rig.name_at(own_pid(), library.address_of("tan")), "tan");
}

TEST(FileTimes, OfWholeSecondsMayBeTwoSecondsEarly) {
  constexpr std::int64_t kWholeSecond = 1'000'000'000;
  const std::uint64_t now = kernel_now_ns();
  const std::int64_t last_second = wall_time_of(now) / kWholeSecond * kWholeSecond - kWholeSecond;
  EXPECT_TRUE(is_surely_before(last_second + 1, now));
  EXPECT_FALSE(is_surely_before(last_second, now));
  EXPECT_TRUE(is_surely_before(last_second - 2 * kWholeSecond, now));
}

TEST_F(MappedFiles, AreRefusedAtAnotherInodeAndSoughtAgain) {
  Rig rig;
  MappingRecord mapping = mapping_of(tan, kBase);
  mapping.path = program;
  rig.tell(kGone, mapping);
  EXPECT_EQ(rig.name_at(kGone, address), nameless("program"));
  std::filesystem::rename(tan, program);
  let_files_age();
  rig.tell(kGone, mapping);
  EXPECT_EQ(rig.name_at(kGone, address), "tan");
}

// Pads the file's DWARF. The default size is too large to be copied as soon as the file is mapped.
std::string with_large_dwarf(const TempFolder& folder, const std::string& file,
                             std::size_t bytes = 65 << 20) {
  output_of({"objcopy", "--add-section",
             ".debug_padding=" + folder.write("padding", std::string(bytes, 'x')), file,
             folder / "large"});
  let_files_age();
  return folder / "large";
}

std::size_t open_descriptors() {
  return list_folder("/proc/self/fd").size();
}

std::size_t descriptors_under(const std::string& path) {
  std::size_t count = 0;
  for (const std::string& fd : list_folder("/proc/self/fd"))
    count += path_of(std::stoi(fd)).starts_with(path) ? 1U : 0U;
  return count;
}

TEST_F(MappedFiles, AreClosedWhenANewVersionWithTheirNameTakesTheirAddresses) {
  const std::string large = with_large_dwarf(folder, red);
  std::optional<Library> library(large);
  const std::uint64_t real = library->address_of("red");
  Rig rig(nullptr, {.lines = true});
  rig.symbolizer.adopt(own_pid());
  rig.sample(own_pid(), real);
  std::filesystem::remove(large);
  std::filesystem::rename(tan, large);
  ASSERT_EQ(descriptors_under(large), 1U);
  library.reset();
  library.emplace(large);
  std::filesystem::remove(large);
  // Only root can ask /proc for the inode. Others need the record.
  if (geteuid() != 0) rig.tell(own_pid(), MappingRecord{real, 1, 0, "//anon"});
  rig.poll();
  EXPECT_EQ(descriptors_under(large), 0U);
  EXPECT_EQ(rig.names(), Words{"red"});
}

TEST_F(MappedFiles, AreClosedAsSoonAsAnotherMappingOverlapsThem) {
  const MappingRecord mapping = mapping_of(with_large_dwarf(folder, red), kBase);
  Rig rig(nullptr, {.lines = true});
  rig.tell(kGone, mapping);
  rig.sample(kGone, {.user = std::span(&address, 1)});
  rig.tell(kGone, mapping);
  rig.tell(kGone, MappingRecord{mapping.start + mapping.size, 1, 0, "//anon"});
  EXPECT_EQ(descriptors_under(mapping.path), 1U);
  std::filesystem::remove(mapping.path);
  rig.tell(kGone, MappingRecord{address, 1, 0, "//anon"});
  EXPECT_EQ(descriptors_under(mapping.path), 0U);
  EXPECT_EQ(rig.names(), Words{"red"});
}

TEST_F(MappedFiles, ThatAreDeletedStayOpenOnlyUpToALimitInBytes) {
  const std::string large = with_large_dwarf(folder, red);
  std::filesystem::resize_file(large, 257 << 20);
  const Library library(large);
  Rig rig(nullptr, {.lines = true});
  rig.symbolizer.adopt(own_pid());
  rig.poll();
  EXPECT_EQ(descriptors_under(large), 1U);
  std::filesystem::remove(large);
  rig.poll();
  EXPECT_EQ(descriptors_under(large), 0U);
  EXPECT_EQ(rig.name_at(own_pid(), library.address_of("red")), "red");
}

TEST_F(MappedFiles, WithTensOfMegabytesOfTablesAreClosedAtOnce) {
  const MappingRecord mapping = mapping_of(with_large_dwarf(folder, red, 20 << 20), kBase);
  Rig rig(nullptr, {.lines = true});
  rig.tell(kGone, mapping);
  EXPECT_EQ(descriptors_under(mapping.path), 0U);
  std::filesystem::remove(mapping.path);
  EXPECT_EQ(rig.name_at(kGone, address), "red");
}

TEST_F(MappedFiles, FromBeforeTheRunAreClosedAtOnceIfTheirFileSystemCanBeUnmounted) {
  const std::string path = fmt::format("/dev/shm/perftally-test-{}", getpid());
  std::filesystem::copy(red, path);
  std::optional<Library> library(path);
  const std::uint64_t real = library->address_of("red");
  Rig rig;
  rig.symbolizer.adopt_all();
  EXPECT_EQ(descriptors_under(path), 0U);
  std::filesystem::remove(path);
  if (real == 0) GTEST_SKIP() << "/dev/shm allows no programs";
  library.reset();
  EXPECT_EQ(rig.name_at(own_pid(), real), "red");
}

TEST_F(MappedFiles, WithLargeTablesGetNoNamesFromTheirSuccessors) {
  const std::string large = with_large_dwarf(folder, red);
  Rig kept(nullptr, {.lines = true});
  Rig overwritten(nullptr, {.lines = true});
  kept.tell(kGone, mapping_of(large, kBase));
  overwritten.tell(kGone, mapping_of(large, kBase));
  EXPECT_EQ(kept.name_at(kGone, address), "red");
  folder.write("large", read_file(tan));
  EXPECT_EQ(kept.name_at(kGone, address), "red");
  EXPECT_EQ(overwritten.name_at(kGone, address), nameless("large"));
}

TEST_F(MappedFiles, WithLargeTablesAreOpenOnlyWhileTheirProcessesHaveThemMapped) {
  for (const bool exits : {false, true}) {
    const std::string large = with_large_dwarf(folder, red);
    std::optional<Library> library(large);
    const std::uint64_t real = library->address_of("red");
    const std::size_t before = open_descriptors();
    Rig rig(nullptr, {.lines = true});
    rig.symbolizer.adopt(own_pid());
    rig.sample(own_pid(), real);
    std::filesystem::remove(large);
    rig.poll();
    EXPECT_GT(open_descriptors(), before);
    const std::size_t with_it = open_descriptors();
    if (exits) {
      rig.tell(own_pid(), ExitRecord());
    } else {
      library.reset();
      rig.poll();
    }
    // Without the exit, this program's own file may still be open.
    EXPECT_LE(open_descriptors(), exits ? before : with_it - 1);
    EXPECT_EQ(rig.names(), Words{"red"});
  }
}

TEST_F(MappedFiles, AreFoundInMemoryAndUnderOddPaths) {
  const Fd memory(memfd_create("code", MFD_CLOEXEC));
  ASSERT_EQ(write_all(memory.get(), read_file(tan)), 0);
  const Library in_memory(fmt::format("/proc/self/fd/{}", memory.get()));
  const std::string odd = folder.write("two  words\nand a line", read_file(red));
  const Library on_disk(odd);
  Rig rig;
  rig.symbolizer.adopt(own_pid());
  EXPECT_EQ(rig.name_at(own_pid(), in_memory.address_of("tan")), "tan");
  EXPECT_EQ(rig.name_at(own_pid(), on_disk.address_of("red")), "red");
  EXPECT_EQ(rig.code.modules().at(0).path, odd);
}

TEST_F(MappedFiles, AreClosedAtOnceAndKeepTheNamesAndLinesOfTheDebugFilesBesideThem) {
  const std::string full = build_named(folder, "red", {"-g", "-fvisibility=hidden"});
  output_of({"objcopy", "--only-keep-debug", full, program + ".debug"});
  output_of({"objcopy", "--strip-all", full, program});
  const std::size_t before = open_descriptors();
  Rig rig(nullptr, {.lines = true});
  rig.tell(kGone, mapping_of(program, kBase));
  EXPECT_EQ(open_descriptors(), before);
  for (const std::string& file : {program, program + ".debug"}) std::filesystem::remove(file);
  EXPECT_EQ(rig.name_at(kGone, kBase + address_in(full, "red")), "red (red.cpp:1)");
}

TEST_F(MappedFiles, LeaveMostDescriptorsToOthers) {
  std::vector<Library> libraries;
  libraries.reserve(15);
  for (int i = 0; i < 15; ++i)
    libraries.emplace_back(folder.write(std::to_string(i), read_file(red)));
  rlimit old{};
  getrlimit(RLIMIT_NOFILE, &old);
  const rlimit low{40, old.rlim_max};
  setrlimit(RLIMIT_NOFILE, &low);
  Rig rig;
  setrlimit(RLIMIT_NOFILE, &old);
  rig.symbolizer.adopt_all();
  EXPECT_LE(descriptors_under(folder.path()), 10U);
  for (const Library& library : libraries) rig.sample(own_pid(), library.address_of("red"));
  EXPECT_EQ(rig.names(), Words(15, "red"));
}

TEST_F(MappedFiles, AreAllClosedAtTheEndOfARun) {
  const std::size_t before = open_descriptors();
  Rig rig;
  rig.symbolizer.adopt_all();
  EXPECT_GT(open_descriptors(), before);
  rig.symbolizer.close_files();
  EXPECT_EQ(open_descriptors(), before);
}

// This happens when a library is loaded on an isolated CPU, which writes no records.
TEST_F(MappedFiles, ThatReplacedOthersWithoutARecordDoNotBearTheirNames) {
  const Library library(tan);
  const std::uint64_t real = library.address_of("tan");
  Rig rig;
  rig.symbolizer.expect_missing_records();
  rig.tell(own_pid(), CommRecord{.is_exec = true});
  rig.tell(own_pid(), mapping_of(red, real - (address - kBase)));
  rig.sample(own_pid(), real);
  let_files_age();
  rig.sample(own_pid(), real);
  EXPECT_EQ(rig.names(), (Words{"[unknown]", "tan"}));
}

TEST_F(MappedFiles, AreReadAgainAfterALoss) {
  const Library library(tan);
  const std::uint64_t real = library.address_of("tan");
  Rig rig;
  rig.tell(own_pid(), CommRecord{.is_exec = true});
  rig.tell(own_pid(), mapping_of(red, real - (address - kBase)));
  rig.tell(kGone, mapping_of(red, kBase));
  rig.sample(own_pid(), real);
  rig.tell(own_pid(), LostRecord{1});
  rig.sample(own_pid(), real);
  rig.sample(kGone, address);
  // What /proc shows now is from after this exec, which the next sample precedes.
  rig.tell(own_pid(), LostRecord{1});
  rig.symbolizer.foresee(Rig::record(own_pid(), CommRecord{.is_exec = true}));
  rig.sample(own_pid(), real);
  EXPECT_EQ(rig.names(), (Words{"red", "tan", "[unknown]", "[unknown]"}));
}

TEST_F(MappedFiles, OfARecordingNeedTheRecordedBuildId) {
  const std::string id = build_id_of(tan);
  RecordedMachine machine;
  const auto name_with = [&](const MappingRecord& mapping, const Naming& naming = {}) {
    Rig rig(&machine, naming);
    rig.tell(kGone, mapping);
    std::string name = rig.name_at(kGone, address);
    EXPECT_EQ(rig.warnings.size(), name == nameless("program") ? 1U : 0U);
    return name;
  };
  MappingRecord mapping = mapping_of(program, kBase);
  EXPECT_EQ(name_with(mapping), "red");
  ++mapping.inode;
  EXPECT_EQ(name_with(mapping), nameless("program"));
  mapping.inode = 0;
  EXPECT_EQ(name_with(mapping), "red");
  machine.build_ids[program] = id;
  EXPECT_EQ(name_with(mapping), nameless("program"));
  folder.write(fmt::format("cache/.build-id/{}/{}/elf", id.substr(0, 2), id.substr(2)),
               read_file(tan));
  EXPECT_EQ(name_with(mapping, {.debug_folders = {folder / "cache"}}), "tan");
  mapping.build_id = build_id_of(red);
  EXPECT_EQ(name_with(mapping), "red");
}

TEST_F(MappedFiles, OfARecordingDoNotShareTheIdOfTheirPath) {
  const MappingRecord first = mapping_of(program, kBase);
  const RecordedMachine machine{{{program, build_id_of(tan)}}};
  std::filesystem::rename(tan, program);
  Rig rig(&machine);
  for (const MappingRecord& mapping : {first, mapping_of(program, kBase)}) {
    rig.tell(kGone, mapping);
    rig.sample(kGone, address);
  }
  EXPECT_EQ(rig.names(), (Words{nameless("program"), "tan"}));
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
