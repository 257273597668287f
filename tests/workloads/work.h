// Work that is inlined, so that its samples fall in the function that asks for it.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

// Makes exactly that many page faults.
[[gnu::always_inline]] inline void fault_in(long pages) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t size = static_cast<std::size_t>(pages) * page;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) std::abort();
  madvise(memory, size, MADV_NOHUGEPAGE);
  for (std::size_t at = 0; at < size; at += page) static_cast<volatile char*>(memory)[at] = 1;
  munmap(memory, size);
}

inline std::int64_t own_cpu_us() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1'000'000 + now.tv_nsec / 1000;
}

[[gnu::always_inline]] inline void burn(long cpu_ms) {
  const std::int64_t end = own_cpu_us() + cpu_ms * 1000;
  while (own_cpu_us() < end)
    for (int step = 0; step < 100'000; ++step) asm volatile("");
}
