#include "commands/serve/fixture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <filesystem>

namespace perftally::test {
namespace {

long own_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt + usage.ru_majflt;
}

void touch_fresh_pages(long pages) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t size = static_cast<std::size_t>(pages) * page;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, size, MADV_NOHUGEPAGE);
  for (std::size_t at = 0; at < size; at += page) static_cast<volatile char*>(memory)[at] = 1;
}

}  // namespace

const TestCgroup& ServeTest::cgroups() {
  return cgroups_ ? *cgroups_ : cgroups_.emplace();
}

std::string ServeTest::faults_of(const std::string& name) {
  return series_named(kFaults, "cgroup", cgroups().path(name));
}

// The child stops itself before and after its work, and is moved and killed while it is stopped.
// Two warm-up passes take the page faults of its own code first.
long double ServeTest::fault_in(const std::string& name, long pages) {
  cgroups().make(name);
  void* shared =
      mmap(nullptr, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  volatile long& faults = *static_cast<long*>(shared);
  const pid_t child = fork();
  if (child == 0) {
    for (const long amount : {1L, 1L, pages}) {
      const long before = own_faults();
      touch_fresh_pages(amount);
      faults = own_faults() - before;
      kill(getpid(), SIGSTOP);
    }
    _exit(1);
  }
  for (int stop = 1; stop <= 3; ++stop) {
    waitpid(child, nullptr, WUNTRACED);
    if (stop == 2) cgroups().move(child, name);
    kill(child, stop < 3 ? SIGCONT : SIGKILL);
  }
  waitpid(child, nullptr, 0);
  const long result = faults;
  munmap(shared, sizeof(long));
  EXPECT_GE(result, pages);
  return result;
}

std::string prometheus_program(const std::string& name) {
  const auto unpacked = std::filesystem::path(kPerftally).replace_filename("prometheus") / name;
  return std::filesystem::exists(unpacked) ? unpacked.string() : name;
}

void require_prometheus() {
  if (run({prometheus_program("promtool"), "--version"}).status == 0) return;
  GTEST_SKIP() << "this test needs Prometheus, which scripts/test.sh fetches";
}

std::string promtool_errors(const std::string& exposition) {
  const TempDir folder;
  const std::string file = folder.write("metrics", exposition);
  const Outcome outcome = run({prometheus_program("promtool"), "check", "metrics"},
                              [&] { dup2(open(file.c_str(), O_RDONLY), STDIN_FILENO); });
  return outcome.out + outcome.err + (outcome.status == 0 ? "" : "it failed");
}

std::string packaged(const std::string& name) {
  return std::string(SOURCE_ROOT) + "/packaging/" + name;
}

std::multimap<std::string, std::string> bpf_objects_of(pid_t pid) {
  std::multimap<std::string, std::string> objects;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/fdinfo")) {
    std::istringstream words(read_file(entry.path()));
    for (std::string word, id; words >> word;)
      if ((word == "prog_id:" || word == "map_id:" || word == "link_id:") && words >> id)
        objects.emplace(word.substr(0, word.find('_')), id);
  }
  return objects;
}

}  // namespace perftally::test
