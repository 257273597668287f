// perftally runs as root and reads another user's binaries, debug files and JIT maps. It must
// neither hang, nor run out of memory, nor reveal files that this user cannot read.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "faults/elf_editor.h"
#include "faults/scenario.h"

namespace perftally::test {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kOtherUid = 65534;
// This is a multiple of the size of every kind of ELF table entry.
constexpr std::uint64_t kHole = 3 << 28;

void chown_to_other_user(const std::string& path) {
  if (lchown(path.c_str(), kOtherUid, kOtherUid) != 0)
    throw std::runtime_error("cannot chown " + path);
}

void objcopy(const Words& arguments) {
  const Outcome outcome = run(Words{"objcopy"} + arguments);
  if (outcome.status != 0) throw std::runtime_error(outcome.err);
}

class ForeignFiles : public KernelTest {
 protected:
  void SetUp() override {
    KernelTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    chown_to_other_user(home_.path());
    chmod(root_only_.path().c_str(), 0700);
  }

  // Makes the other user's program: `red`, after objcopy with these options.
  void make_job(const Words& options = {}) const {
    fs::remove(job_);
    objcopy(options + Words{profiled("red"), job_});
    chown_to_other_user(job_);
  }

  static std::string make_debug_file(const std::string& path, const Words& options = {}) {
    fs::create_directories(fs::path(path).parent_path());
    objcopy(options + Words{"--only-keep-debug", profiled("red"), path});
    chmod(path.c_str(), 0644);
    return path;
  }

  static void link(const std::string& target, const std::string& path) {
    fs::remove(path);
    fs::create_symlink(target, path);
    chown_to_other_user(path);
  }

  // Returns the folded stacks, and expects the run to succeed in little time and memory.
  static std::string bounded(const Words& options, const Words& command = {}) {
    Process perftally(Words{kPerftally} + options + Words{"--format", "folded"} + command, [] {
      with_limit(RLIMIT_AS, rlim_t{4} << 30)();
      with_limit(RLIMIT_CPU, 20)();
    });
    const Outcome outcome = wait_for_all(perftally);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_GE(parse_folded(outcome.out).sum(), kScenarioPages);
    rusage used{};
    getrusage(RUSAGE_CHILDREN, &used);
    EXPECT_LT(used.ru_maxrss, 400'000);
    return outcome.out;
  }

  Words job() const {
    let_files_age();
    return as_nobody() + Words{job_, "work", std::to_string(kScenarioPages)};
  }
  std::string live(const Words& options = {}) const {
    return bounded(record_each_fault("user", options), job());
  }
  std::string recorded(const Words& options = {}) const {
    return bounded(Words{"report", root_only_.write("data", recording_of(job_))} + options);
  }

  // Checks both a live run and the report of a recording.
  void expect_shown(bool is_shown, const std::string& text = "red_work",
                    const Words& options = {}) const {
    for (const std::string& stacks : {live(options), recorded(options)})
      EXPECT_EQ(stacks.find(text) != std::string::npos, is_shown) << stacks;
  }

  // `home_` belongs to the other user. Only root may enter `root_only_`.
  const TempDir home_;
  const TempDir root_only_;
  const std::string job_ = home_ / "job";
};

TEST_F(ForeignFiles, ADebugFileThatIsAPipeOrADeviceIsSkipped) {
  const std::string debug = make_debug_file(home_ / "linked");
  make_job({"--strip-all", "--add-gnu-debuglink", debug});
  expect_shown(true);
  fs::remove(debug);
  for (const std::string& path : {debug, job_ + ".debug"}) mkfifo(path.c_str(), 0666);
  expect_shown(false);
  link("/dev/zero", debug);
  link(job_ + ".debug", job_ + ".debug");
  expect_shown(false);
}

TEST_F(ForeignFiles, ALinkShowsNoDebugFileThatItsOwnerCannotRead) {
  const std::string secret = make_debug_file(root_only_ / "secret");
  for (const Words& id : {Words{}, Words{"--remove-section", ".note.gnu.build-id"}}) {
    make_job(id + Words{"--strip-all", "--add-gnu-debuglink", secret});
    link(secret, home_ / "secret");
    expect_shown(false);
    chmod(root_only_.path().c_str(), 0755);
    expect_shown(true);
    chmod(root_only_.path().c_str(), 0700);
  }
  chown_to_other_user(secret);
  expect_shown(true);
}

TEST_F(ForeignFiles, ADebugLinkWithAPathCannotLeaveTheDirectory) {
  const std::string secret = make_debug_file(root_only_ / "secret");
  make_job({"--strip-all", "--add-gnu-debuglink", secret});
  std::string name = "../../../../../../../.." + secret;
  name.resize(name.size() / 4 * 4 + 8);
  ElfEditor editor(job_);
  editor.replace(".gnu_debuglink", name);
  editor.save();
  expect_shown(false, "red_work", {"--debug-dir", home_.path()});
}

// Without the file that dwz would have shared, none of the DWARF is used.
TEST_F(ForeignFiles, AnAltLinkShowsNoPrivateFileAndWaitsForNoPipe) {
  const std::string shared = make_debug_file(root_only_ / "shared");
  const std::string id = ElfEditor(shared).contents(".note.gnu.build-id").substr(16);
  make_job({"--add-section", ".gnu_debugaltlink=" + root_only_.write("link", shared + '\0' + id)});
  expect_shown(false, "twin.cpp", {"--lines"});
  chmod(root_only_.path().c_str(), 0755);
  expect_shown(true, "twin.cpp", {"--lines"});
  fs::remove(shared);
  mkfifo(shared.c_str(), 0666);
  expect_shown(false, "twin.cpp", {"--lines"});
}

TEST_F(ForeignFiles, AContainersLinksStayInsideIt) {
  make_job({"--strip-all"});
  const std::string id = ElfEditor(job_).contents(".note.gnu.build-id").substr(16);
  std::string digits;
  for (const char byte : id) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  const std::string by_id = "/usr/lib/debug/.build-id/" + digits.insert(2, "/") + ".debug";
  if (!fs::exists("/usr/lib/debug")) GTEST_SKIP() << "needs /usr/lib/debug, from libc6-dbg";
  make_debug_file(root_only_ / "debug");
  ASSERT_EQ(chown(job_.c_str(), 0, 0), 0);
  // The container mounts its own root_only_, which is empty unless `fill` puts the file there.
  const auto names = [&](const char* fill) {
    const char* script =
        R"(exec 3<"$0/debug"; mount -t tmpfs none "$0"; mount -t tmpfs none /usr/lib/debug
        mkdir -p "${1%/*}"; ln -s "$0/debug" "$1"; eval "$2"; exec "$3" work 300 wait)";
    Process perftally(
        Words{kPerftally} + record_each_fault("user", {"--format", "folded"}) +
        Words{"unshare", "-m", "sh", "-ec", script, root_only_.path(), by_id, fill, job_});
    // The container's mounts vanish with it, so the symbols must be read while it runs.
    perftally.await_output("ready");
    perftally.send(SIGTERM);
    const Outcome outcome = wait_for_all(perftally);
    EXPECT_TRUE(contains(outcome.out, "twin_entry")) << outcome.err;
    return outcome.out;
  };
  link(root_only_ / "debug", job_ + ".debug");
  EXPECT_FALSE(contains(names(""), "red_work"));
  EXPECT_FALSE(contains(names(R"(mkfifo "$0/debug")"), "red_work"));
  EXPECT_TRUE(contains(names(R"(cat <&3 >"$0/debug")"), "red_work"));
}

TEST_F(ForeignFiles, ARecordedPathThatNowLeadsElsewhereShowsNothing) {
  fs::copy_file(profiled("red"), root_only_ / "secret");
  link(root_only_ / "secret", job_);
  EXPECT_FALSE(contains(recorded(), "red_work"));
  ASSERT_EQ(lchown(job_.c_str(), 0, 0), 0);
  EXPECT_TRUE(contains(recorded(), "red_work")) << "root's own link";
  fs::remove(job_);
  mkfifo(job_.c_str(), 0666);
  EXPECT_FALSE(contains(recorded(), "red_work"));
}

TEST_F(ForeignFiles, ARunningBinaryThatBecomesAPipeOrALinkGivesNoSymbols) {
  fs::copy_file(profiled("tan"), root_only_ / "secret");
  fs::create_symlink(root_only_ / "secret", home_ / "link");
  mkfifo((home_ / "pipe").c_str(), 0666);
  for (const char* successor : {"link", "pipe"}) {
    make_job();
    const Words command =
        as_nobody() + Words{job_, "rename", home_ / successor, job_, "work", "300"};
    EXPECT_FALSE(contains(bounded(record_each_fault("user"), command), "tan_work"));
  }
}

TEST_F(ForeignFiles, TheChecksumOfASparseDebugFileTakesNoTime) {
  const std::string debug = make_debug_file(home_ / "linked");
  fs::resize_file(debug, 3 << 20);
  std::ofstream(debug, std::ios::app) << "after a hole";
  fs::resize_file(debug, 5 << 20);
  make_job({"--strip-all", "--remove-section", ".note.gnu.build-id", "--add-gnu-debuglink", debug});
  expect_shown(true);
  fs::resize_file(debug, 1ULL << 40);
  expect_shown(false);
}

TEST_F(ForeignFiles, SectionsThatAreHugeHolesTakeNoMemory) {
  for (const char* name :
       {".symtab", ".strtab", ".shstrtab", ".note.gnu.build-id", ".eh_frame", ".debug_info"}) {
    SCOPED_TRACE(name);
    make_job();
    ElfEditor editor(job_);
    editor.stretch(name, kHole);
    editor.save(kHole);
    live({"--lines", "--call-graph", "dwarf"});
    recorded({"--lines"});
  }
}

TEST_F(ForeignFiles, AHugeHoleInTheDataLosesNoSymbols) {
  make_job();
  ElfEditor editor(job_);
  editor.stretch(".data", kHole);
  editor.save(kHole);
  expect_shown(true, "red_work (twin.cpp", {"--lines"});
}

// Debian's bash has no frame pointers to fall back on.
TEST_F(ForeignFiles, AHugeHoleLosesNoCallers) {
  fs::copy_file("/bin/bash", job_);
  ElfEditor(job_).save(kHole);
  let_files_age();
  const std::string stacks =
      bounded(record_each_fault("user", {"--call-graph", "dwarf"}), {job_, "-c", ": {1..20000}"});
  EXPECT_TRUE(contains(stacks, ";main;"));
  EXPECT_TRUE(contains(stacks, ";parse_and_execute;execute_command_internal;"));
}

TEST_F(ForeignFiles, MillionsOfSectionsTakeNoMemory) {
  make_job();
  ElfEditor editor(job_);
  editor.section(std::size_t{0}).sh_size = kHole / sizeof(Elf64_Shdr);
  editor.header().e_shnum = 0;
  editor.save(kHole);
  expect_shown(false);
}

TEST_F(ForeignFiles, ASectionThatInflatesHugelyIsNotUnpacked) {
  // After a full flush, a block of zeros compresses to the same bytes at any position.
  constexpr std::size_t kBlock = 1 << 20;
  std::vector<Bytef> zeros(kBlock);
  std::string piece(kBlock, '\0');
  z_stream stream{.next_in = zeros.data(),
                  .avail_in = kBlock,
                  .next_out = reinterpret_cast<Bytef*>(piece.data()),
                  .avail_out = kBlock};
  deflateInit(&stream, Z_BEST_COMPRESSION);
  deflate(&stream, Z_FULL_FLUSH);
  piece.resize(stream.total_out);
  deflateEnd(&stream);
  std::string packed =
      bytes_of(Elf64_Chdr{.ch_type = ELFCOMPRESS_ZLIB, .ch_size = kHole, .ch_addralign = 1}) +
      piece;
  for (std::uint64_t size = kBlock; size < kHole; size += kBlock) packed += piece.substr(2);

  for (const char* name : {".debug_str", ".shstrtab"}) {
    make_job();
    ElfEditor editor(job_);
    editor.section(name).sh_flags = SHF_COMPRESSED;
    editor.replace(name, packed);
    editor.save();
    expect_shown(name == std::string(".debug_str"), "red_work", {"--lines"});
  }
}

TEST_F(ForeignFiles, ANameThatDemanglesWithoutEndStaysAsItIs) {
  // Each template argument is a pair of the previous one, so the demangled name doubles in size.
  std::string name = "_Z1fI1AIiiE";
  for (const char before : std::string_view("123456789ABCDEFGHIJKLMNOPQRSTUVWXY"))
    name += fmt::format("S0_IS{0}_S{0}_E", before);
  name += "Evv";
  make_job({"--redefine-sym", "red_work=" + name});
  expect_shown(true, name);
}

TEST_F(ForeignFiles, SymbolsThatShareOneLongNameTakeNoMemory) {
  make_job();
  ElfEditor editor(job_);
  const std::string names = editor.contents(".strtab");
  const Elf64_Shdr text = editor.section(".text");
  const Elf64_Sym alias{.st_name = static_cast<Elf64_Word>(names.size()),
                        .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                        .st_shndx = static_cast<Elf64_Section>(&editor.section(".text") -
                                                               &editor.section(std::size_t{0})),
                        .st_value = text.sh_addr,
                        .st_size = text.sh_size};
  std::string symbols;
  for (int made = 0; made < 100'000; ++made) symbols += bytes_of(alias);
  editor.replace(".symtab", symbols);
  editor.replace(".strtab", names + std::string(100'000, 'x') + '\0');
  editor.save();
  // A run over whole CPUs reads only the symbols that it needs.
  EXPECT_TRUE(contains(bounded(record_each_fault("percpu", {"-a"}), job() + Words{"sleep", "100"}),
                       "xxxx"));
}

TEST_F(ForeignFiles, ADebugFileThatIsCutShortWhileItIsReadGivesNoWrongName) {
  const std::string whole = make_debug_file(root_only_ / "whole");
  make_job({"--strip-all"});
  const Process cutter({"/usr/bin/python3", "-c",
                        "import os, random, sys\n"
                        "data = open(sys.argv[1], 'rb').read()\n"
                        "fd = os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT, 0o644)\n"
                        "parent = os.getppid()\n"
                        "print('ready', flush=True)\n"
                        "while os.getppid() == parent:\n"
                        "  os.pwrite(fd, data, 0)\n"
                        "  sum(range(random.randrange(20000)))\n"
                        "  os.ftruncate(fd, random.randrange(len(data)))",
                        whole, job_ + ".debug"});
  cutter.await_output("ready");
  for (int round = 0; round < 20 * sweep_density(); ++round) {
    const std::string function = parse_folded(recorded({"--lines"})).stacks.begin()->first.back();
    EXPECT_TRUE(function.starts_with("red_work") || function.starts_with("job+0x")) << function;
  }
}

// The program writes its map to whatever is at that path. The build directory may be under /tmp.
TEST_F(ForeignFiles, AContainersJitMapThatIsAPipeOrALinkShowsNothing) {
  const auto names = [](const char* prepare) {
    const char* script = R"(cd "$0"; mount -t tmpfs none /tmp; map=/tmp/perf-1.map; eval "$1"
        exec ./calls jit 200 0 6 contained >/dev/null)";
    return bounded(record_each_fault("user"),
                   {"unshare", "-mpf", "sh", "-ec", script, profiled(""), prepare});
  };
  EXPECT_TRUE(contains(names(""), "contained"));
  for (const char* prepare : {"mkfifo $map; exec 3<>$map", "ln -s other $map",
                              "umask 077; : >/tmp/other; ln /tmp/other $map"})
    EXPECT_FALSE(contains(names(prepare), "contained")) << prepare;
}

}  // namespace
}  // namespace perftally::test
