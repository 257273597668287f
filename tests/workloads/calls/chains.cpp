// Chains of frame pointers that no compiler would make.
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <random>

#include "calls.h"

namespace workload {

extern "C" {

using Frame = void(const char*, long);
Frame frame_a, frame_b, frame_c, frame_d;
void branch();
void trunk();

// Makes one page fault while the frame pointer is that number.
void below_chain([[maybe_unused]] std::uintptr_t frame) {
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) die("mmap");
#ifdef __x86_64__
  asm volatile("xchg %0, %%rbp; movb $1, (%1); xchg %0, %%rbp"
               : "+&r"(frame)
               : "r"(page)
               : "memory");
#endif
  munmap(page, 1);
}

}  // extern "C"

namespace {

constexpr std::size_t kFrameSize = 2 * sizeof(std::uintptr_t);

// Frames are laid out from the end of readable memory downwards, so the first borders on that end.
std::vector<char*> frame_addresses(std::minstd_rand& dice, char* end) {
  const std::size_t widest_gap = std::array<std::size_t, 4>{1, 60, 700, 5000}.at(dice() % 4);
  std::vector<char*> positions(1 + dice() % (dice() % 2 == 0 ? 40 : 200));
  for (char*& position : positions) {
    position = end - kFrameSize;
    end = position - dice() % widest_gap;
  }
  if (dice() % 4 == 0)
    std::shuffle(positions.begin(), positions.end(), dice);
  else if (dice() % 4 == 0)
    std::reverse(positions.begin(), positions.end());
  return positions;
}

std::uintptr_t number_of(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

}  // namespace

void chains(const Arguments& arguments) {
  constexpr std::size_t kRegionBytes = std::size_t{1} << 20U;
  void* memory =
      mmap(nullptr, 2 * kRegionBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) die("mmap");
  char* end = static_cast<char*>(memory) + kRegionBytes;
  if (mprotect(end, kRegionBytes, PROT_NONE) != 0) die("mprotect");

  std::minstd_rand dice(static_cast<unsigned>(number(arguments, 0)));
  const std::array functions{frame_a, frame_b, frame_c, frame_d};
  for (long chain = 0; chain < number(arguments, 1); ++chain) {
    const std::vector<char*> positions = frame_addresses(dice, end);
    const std::array<std::uintptr_t, 7> ends{
        0, 1, number_of(end), number_of(end) - 8, 1UL << 63U, ~0UL, number_of(positions.back())};
    std::uintptr_t frame = ends.at(dice() % ends.size());
    for (char* position : positions) {
      const std::array words{frame, reinterpret_cast<std::uintptr_t>(functions.at(dice() % 4)) + 1};
      std::memcpy(position, words.data(), kFrameSize);
      frame = number_of(position);
    }
    below_chain(frame);
  }
}

void probed(const Arguments& /*arguments*/) {
  constexpr std::uint64_t kAtReturn = 1;
  Dl_info file{};
  dladdr(reinterpret_cast<void*>(branch), &file);
  perf_event_attr attr{.size = sizeof attr, .config = kAtReturn};
  std::ifstream("/sys/bus/event_source/devices/uprobe/type") >> attr.type;
  attr.uprobe_path = number_of("/proc/self/exe");
  attr.probe_offset = reinterpret_cast<std::uintptr_t>(branch) - number_of(file.dli_fbase);
  if (syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0) < 0) die("perf_event_open");
  trunk();
}

}  // namespace workload
