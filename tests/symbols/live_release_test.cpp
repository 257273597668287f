// Tests that the files and mappings which a profile keeps do not harm the job or the machine.
#include "support/profiles.h"

namespace perftally::test {
namespace {

class ProfiledFiles : public KernelTest {
 protected:
  // Both perftally and the command see a new file system at `disk_`.
  Folded on_own_disk(const Words& options, const Words& command) const {
    const Outcome outcome =
        run(Words{"unshare", "-m", "sh", "-ec", R"(mount -t tmpfs none "$0"; exec "$@")",
                  disk_.path(), kPerftally} +
            options + Words{"--format", "folded", "--"} + command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return parse_folded(outcome.out);
  }

  static std::int64_t count_in(const Folded& folded, const std::string& caller,
                               const std::string& leaf) {
    std::int64_t sum = 0;
    for (const auto& [frames, count] : folded.stacks)
      if (frames.size() > 2 && frames.back().starts_with(leaf) &&
          frames[frames.size() - 2].starts_with(caller))
        sum += count;
    return sum;
  }

  const TempDir disk_;
  const TempDir folder_;
};

// The script waits for the unmount without starting or mapping anything, so no record wakes
// perftally.
constexpr const char* kUseAndUnmount = R"(
import _ctypes, ctypes, os, shutil, subprocess, sys, time
disk, libc = sys.argv[1], ctypes.CDLL(None)
job = shutil.copy(sys.argv[2], disk + '/job')
time.sleep(0.04)
if sys.argv[3] == 'run':
    subprocess.run([job, 'work', '200', 'unlink', job, 'sleep', '300'], stdout=subprocess.DEVNULL)
else:
    library = ctypes.CDLL(job)
    library.twin_entry(ctypes.c_long(200))
    os.remove(job)
    time.sleep(0.3)
    _ctypes.dlclose(library._handle)
end = time.time() + 20
while libc.umount(disk.encode()) != 0:
    assert time.time() < end, 'the disk is still busy'
    time.sleep(0.01))";

TEST_F(ProfiledFiles, ADeletedProgramKeepsItsNamesAndItsDiskCanBeUnmounted) {
  const Words job{"/usr/bin/python3", "-c", kUseAndUnmount, disk_.path(), profiled("red"), "run"};
  const Words rare{"record", "-e", "page-faults", "-c", "10"};
  for (const auto& [options, leaf] :
       {std::pair(Words{"-g"}, "red_work"),
        {{"-a", "-g"}, "red_work"},
        {{"--call-graph", "dwarf,1024", "--lines"}, "red_work (twin.cpp:"}}) {
    SCOPED_TRACE(options.front());
    EXPECT_GE(count_in(on_own_disk(rare + options, job), "twin_entry", leaf), 100);
  }
}

TEST_F(ProfiledFiles, ALargeLibraryIsClosedAfterItIsUnloaded) {
  const std::string padding = folder_.write("padding", std::string(65 << 20, 'x'));
  ASSERT_EQ(run({"objcopy", "--add-section", ".debug_padding=" + padding, profiled("libred.so"),
                 folder_ / "large"})
                .status,
            0);
  const Folded folded = on_own_disk(
      record_each_fault("auto", {"-g", "--lines"}),
      {"/usr/bin/python3", "-c", kUseAndUnmount, disk_.path(), folder_ / "large", "load"});
  EXPECT_TRUE(faults_match_pages(count_in(folded, "twin_entry", "red_work (twin.cpp:"), 200));
}

// The pause only gives perftally the time to do the wrong thing.
constexpr const char* kMapCodeAndUnmount = R"(
import ctypes, mmap, time
code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
time.sleep(0.3)
end = time.time() + 20
while ctypes.CDLL(None).umount(b'/tmp') != 0:
    assert time.time() < end, '/tmp is still busy'
    time.sleep(0.01))";

TEST_F(ProfiledFiles, AContainerWithJitCodeCanUnmountItsTmp) {
  const Outcome outcome = run(
      {kPerftally, "record", "-g", "-o", folder_ / "out.json", "--", "unshare", "-m", "sh", "-ec",
       R"(mount -t tmpfs none /tmp; exec /usr/bin/python3 -c "$0")", kMapCodeAndUnmount});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

// The HTML output is larger than the pipe, so perftally is still writing it.
constexpr const char* kListFilesDuringOutput = R"(
import fcntl, os, subprocess, sys
reader, writer = os.pipe()
fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
tool = subprocess.Popen(sys.argv[1:], stdout=writer)
os.close(writer)
assert os.read(reader, 1)
folder = f'/proc/{tool.pid}/fd/'
print(*(os.readlink(folder + name) for name in os.listdir(folder)), sep='\n')
with open(reader, 'rb') as rest:
    assert len(rest.read()) > 4096
sys.exit(tool.wait()))";

TEST_F(ProfiledFiles, NoneIsOpenWhileTheResultWaitsForItsReader) {
  const Outcome outcome =
      run({"/usr/bin/python3", "-c", kListFilesDuringOutput, kPerftally, "record", "-a", "-g", "-e",
           "cpu-clock", "--timeout", "100ms", "--format", "html", "-o", "-"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_TRUE(contains(outcome.out, "pipe:")) << outcome.out;
  EXPECT_EQ(lines_with(outcome.out, "python"), Words());
}

// A copy of the mappings for each child would take 400 MB.
TEST_F(ProfiledFiles, MemoryDoesNotGrowAsMappingsTimesForks) {
  const char* print_peak =
      "import os, subprocess, sys\n"
      "_, status, used = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)\n"
      "print(used.ru_maxrss >> 10)\n"
      "sys.exit(status != 0)";
  const Outcome outcome = run(Words{"/usr/bin/python3", "-c", print_peak, kPerftally, "record",
                                    "-g", "-o", folder_ / "out.json", "--"} +
                              calls({"forks", "5000", "1000"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_LT(std::stol(lines_with(outcome.out, "").back()), 200);
}

}  // namespace
}  // namespace perftally::test
