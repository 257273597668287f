#include "commands/compare/lean_exec.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/strings.h"

namespace perftally {
namespace {

using SystemCall = long (*)(long, ...);

struct Stretch {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  bool holds(std::uintptr_t address) const { return begin <= address && address < end; }
};

// The list ends with an empty range.
using Stretches = std::array<Stretch, 512>;

template <class Pointer>
std::uintptr_t address_of(Pointer pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

std::vector<std::string> environment_with(const std::vector<std::string>& assignments) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  for (const std::string& assignment : assignments) {
    const std::string lead = assignment.substr(0, assignment.find('=') + 1);
    std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(lead); });
    entries.push_back(assignment);
  }
  return entries;
}

// Returns the address of syscall() in the C library. A PLT stub would read perftally's GOT, which
// the child discards.
SystemCall find_system_call() {
  void* found = dlsym(RTLD_NEXT, "syscall");
  return found != nullptr ? reinterpret_cast<SystemCall>(found) : syscall;
}

// The pages around errno and the thread control block, which the kernel also writes to.
Stretch thread_block() {
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  const auto [first, last] = std::minmax({address_of(&errno), std::uintptr_t{pthread_self()}});
  return {first / page * page, (last / page + 2) * page};
}

// Lists all memory except what `call` needs: the stack, the thread control block and the C
// library's data. Discarded code and constants are read again from their files.
void list_spare_memory(SystemCall call, Stretches& spare) {
  struct Area {
    Stretch stretch;
    std::string_view inode;
    // Code, or the headers and symbols at the start of a file.
    bool is_constant = false;
  };
  const std::string maps = read_text("/proc/self/maps").value_or("");
  std::vector<Area> areas;
  std::string_view library;
  for (const std::string_view line : split(maps, "\n")) {
    // BEGIN-END RIGHTS OFFSET DEVICE INODE PATH
    const auto fields = split(line, " ");
    const auto ends = split(fields.at(0), "-");
    areas.push_back({{parse_digits(ends.at(0), 16).value(), parse_digits(ends.at(1), 16).value()},
                     fields.at(4),
                     fields.at(1).at(2) == 'x' || parse_digits(fields.at(2), 16) == 0});
    if (areas.back().stretch.holds(address_of(call))) library = areas.back().inode;
  }

  const Stretch kept = thread_block();
  std::size_t count = 0;
  for (const auto& [whole, inode, is_constant] : areas) {
    if (whole.holds(address_of(__builtin_frame_address(0))) || (inode == library && !is_constant))
      continue;
    for (const Stretch part : {Stretch{whole.begin, std::min(whole.end, kept.begin)},
                               Stretch{std::max(whole.begin, kept.end), whole.end}})
      if (part.begin < part.end && count + 1 < spare.size()) spare[count++] = part;
  }
}

}  // namespace

// The argument and environment arrays, and then their strings, follow this in the mapping.
struct LeanExec::Shared {
  SystemCall call = nullptr;
  char* path = nullptr;
  char** words = nullptr;
  // For a script without a "#!" line, which goes to the shell as it does with execvp().
  char** shell_words = nullptr;
  char** environment = nullptr;
  timespec began{};
  rusage before{};
  int error = 0;
};

LeanExec::LeanExec(const std::string& path, const std::vector<std::string>& words,
                   const std::vector<std::string>& assignments) {
  std::vector<std::string> shell_words{"/bin/sh", path};
  shell_words.insert(shell_words.end(), words.begin() + 1, words.end());
  const std::array lists{words, shell_words, environment_with(assignments)};
  std::size_t pointers = 0;
  for (const auto& list : lists) {
    pointers += list.size() + 1;
    for (const std::string& text : list) size_ += text.size() + 1;
  }
  size_ += sizeof(Shared) + pointers * sizeof(char*);

  void* memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw system_error("cannot start the command", errno);
  shared_ = new (memory) Shared{.call = find_system_call()};
  auto** pointer = reinterpret_cast<char**>(shared_ + 1);
  auto* letter = reinterpret_cast<char*>(pointer + pointers);
  // The memory is all zeros, which end each string and each list.
  const auto place = [&](const std::vector<std::string>& list) {
    char** first = pointer;
    for (const std::string& text : list) {
      *pointer++ = letter;
      letter = std::copy(text.begin(), text.end(), letter) + 1;
    }
    ++pointer;
    return first;
  };
  shared_->words = place(lists[0]);
  shared_->shell_words = place(lists[1]);
  shared_->environment = place(lists[2]);
  shared_->path = shared_->shell_words[1];
}

LeanExec::~LeanExec() {
  munmap(shared_, size_);
}

void LeanExec::exec() const noexcept {
  Shared* const shared = shared_;
  const SystemCall call = shared->call;
  const int* const error = &errno;
  Stretches spare{};
  try {
    list_spare_memory(call, spare);
  } catch (const std::exception&) {
    // No memory is discarded then, which own_peak() detects.
    spare.front() = {};
  }
  const int marks = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);

  // From here on there is no heap, no global variable and no way to call another function.
  for (const Stretch* part = spare.data(); part->end != 0; ++part)
    call(SYS_madvise, part->begin, part->end - part->begin, MADV_DONTNEED);
  // This sets the peak to what is resident now.
  call(SYS_write, marks, "5", std::size_t{1});
  call(SYS_getrusage, RUSAGE_SELF, &shared->before);
  call(SYS_clock_gettime, CLOCK_MONOTONIC, &shared->began);
  call(SYS_execve, shared->path, shared->words, shared->environment);
  if (*error == ENOEXEC)
    call(SYS_execve, shared->shell_words[0], shared->shell_words, shared->environment);
  shared->error = *error;
  for (;;) call(SYS_exit_group, 1);
}

int LeanExec::error() const {
  return shared_->error;
}

std::uint64_t LeanExec::began_ns() const {
  return static_cast<std::uint64_t>(shared_->began.tv_sec) * kNsPerSecond +
         static_cast<std::uint64_t>(shared_->began.tv_nsec);
}

CpuTimes LeanExec::own_times(const rusage& usage) const {
  const CpuTimes all = times_in(usage);
  const CpuTimes before = times_in(shared_->before);
  return {all.user_ns - std::min(before.user_ns, all.user_ns),
          all.system_ns - std::min(before.system_ns, all.system_ns)};
}

std::optional<std::uint64_t> LeanExec::own_peak(long maxrss_kib) const {
  // The kernel updates its RSS counter in batches, and one batch may have been pending.
  constexpr long kBatchKib = 128;
  if (maxrss_kib <= shared_->before.ru_maxrss + kBatchKib) return std::nullopt;
  return static_cast<std::uint64_t>(maxrss_kib) * 1024;
}

}  // namespace perftally
