#include "commands/compare/rss_reset_exec.h"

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

struct AddressRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  bool contains(std::uintptr_t address) const { return begin <= address && address < end; }
};

// The list ends with an empty range.
using AddressRanges = std::array<AddressRange, 512>;

template <class Pointer>
std::uintptr_t address_of(Pointer pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

std::vector<std::string> environment_with(const std::vector<std::string>& assignments) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  for (const std::string& assignment : assignments) {
    const std::string prefix = assignment.substr(0, assignment.find('=') + 1);
    std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(prefix); });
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
AddressRange thread_block() {
  const auto page = static_cast<std::uintptr_t>(getpagesize());
  const auto [first, last] = std::minmax({address_of(&errno), std::uintptr_t{pthread_self()}});
  return {first / page * page, (last / page + 2) * page};
}

// Lists all memory except what `call` needs: the stack, the thread control block and the C
// library's data. Discarded code and constants are read again from their files.
void list_discardable_memory(SystemCall call, AddressRanges& discardable) {
  struct Area {
    AddressRange range;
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
    if (areas.back().range.contains(address_of(call))) library = areas.back().inode;
  }

  const AddressRange kept = thread_block();
  std::size_t count = 0;
  for (const auto& [whole, inode, is_constant] : areas) {
    if (whole.contains(address_of(__builtin_frame_address(0))) ||
        (inode == library && !is_constant))
      continue;
    for (const AddressRange part : {AddressRange{whole.begin, std::min(whole.end, kept.begin)},
                                    AddressRange{std::max(whole.begin, kept.end), whole.end}})
      if (part.begin < part.end && count + 1 < discardable.size()) discardable[count++] = part;
  }
}

}  // namespace

// The argument and environment arrays, and then their strings, follow this in the mapping.
struct RssResetExec::Shared {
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

RssResetExec::RssResetExec(const std::string& path, const std::vector<std::string>& words,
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
  auto* next_char = reinterpret_cast<char*>(pointer + pointers);
  // The memory is all zeros, which end each string and each list.
  const auto copy_list = [&](const std::vector<std::string>& list) {
    char** first = pointer;
    for (const std::string& text : list) {
      *pointer++ = next_char;
      next_char = std::copy(text.begin(), text.end(), next_char) + 1;
    }
    ++pointer;
    return first;
  };
  shared_->words = copy_list(lists[0]);
  shared_->shell_words = copy_list(lists[1]);
  shared_->environment = copy_list(lists[2]);
  shared_->path = shared_->shell_words[1];
}

RssResetExec::~RssResetExec() {
  munmap(shared_, size_);
}

void RssResetExec::exec() const noexcept {
  Shared* const shared = shared_;
  const SystemCall call = shared->call;
  const int* const error = &errno;
  AddressRanges discardable{};
  try {
    list_discardable_memory(call, discardable);
  } catch (const std::exception&) {
    // No memory is discarded then, which own_peak() detects.
    discardable.front() = {};
  }
  const int clear_refs = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);

  // From here on there is no heap, no global variable and no way to call another function.
  for (const AddressRange* part = discardable.data(); part->end != 0; ++part)
    call(SYS_madvise, part->begin, part->end - part->begin, MADV_DONTNEED);
  // This sets the peak to what is resident now.
  call(SYS_write, clear_refs, "5", std::size_t{1});
  call(SYS_getrusage, RUSAGE_SELF, &shared->before);
  call(SYS_clock_gettime, CLOCK_MONOTONIC, &shared->began);
  call(SYS_execve, shared->path, shared->words, shared->environment);
  if (*error == ENOEXEC)
    call(SYS_execve, shared->shell_words[0], shared->shell_words, shared->environment);
  shared->error = *error;
  for (;;) call(SYS_exit_group, 1);
}

int RssResetExec::error() const {
  return shared_->error;
}

std::uint64_t RssResetExec::began_ns() const {
  return static_cast<std::uint64_t>(shared_->began.tv_sec) * kNsPerSecond +
         static_cast<std::uint64_t>(shared_->began.tv_nsec);
}

CpuTimes RssResetExec::own_times(const rusage& usage) const {
  const CpuTimes all = times_of_rusage(usage);
  const CpuTimes before = times_of_rusage(shared_->before);
  return {all.user_ns - std::min(before.user_ns, all.user_ns),
          all.system_ns - std::min(before.system_ns, all.system_ns)};
}

std::optional<std::uint64_t> RssResetExec::own_peak(long maxrss_kib) const {
  // The kernel updates its RSS counter in batches, and one batch may have been pending.
  constexpr long kBatchKib = 128;
  if (maxrss_kib <= shared_->before.ru_maxrss + kBatchKib) return std::nullopt;
  return static_cast<std::uint64_t>(maxrss_kib) * 1024;
}

}  // namespace perftally
