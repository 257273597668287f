// Stacks within the program, and through libc and the kernel.
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <utility>

#include "calls.h"

namespace workload {
namespace {

// Adds what the call took to a report, whose role is the function's name.
void add_usage(Report& report, void (*function)(long), long amount) {
  const Usage before = own_usage();
  function(amount);
  const Usage after = own_usage();
  report.pid = getpid();
  report.tid = gettid();
  report.end.faults += after.faults - before.faults;
  report.end.cpu_ns += after.cpu_ns - before.cpu_ns;
}

}  // namespace

extern "C" {

void light(long ms) {
  burn(ms);
}

void heavy(long ms) {
  burn(ms);
}

void compute(long ms) {
  burn(ms);
}

void make_faults(long pages) {
  fault_in(pages);
}

void leaf(long pages) {
  fault_in(pages);
}

void recurse(long levels, long pages) {
  fault_in(pages);
  if (levels > 1)
    recurse(levels - 1, pages);
  else
    leaf(400);
}

void branch() {
  fault_in(200);
  recurse(6, 50);
}

void trunk() {
  fault_in(100);
  leaf(800);
  branch();
}

void follow(const char* path, long pages);

#define FRAME(letter)                                 \
  void frame_##letter(const char* path, long pages) { \
    follow(path, pages);                              \
  }
FRAME(a)
FRAME(b)
FRAME(c)
FRAME(d)
FRAME(e)
FRAME(f)
FRAME(g)

// All frames are called from one place, so two orders have the very same addresses.
void follow(const char* path, long pages) {
  static constexpr std::array kFrames{frame_a, frame_b, frame_c, frame_d,
                                      frame_e, frame_f, frame_g};
  if (*path == '\0')
    leaf(pages);
  else
    kFrames.at(static_cast<std::size_t>(*path - 'a'))(path + 1, pages);
}

void read_file(int file, std::vector<char>& buffer) {
  if (pread(file, buffer.data(), buffer.size(), 0) < 0) die("pread");
}

void enter_kernel(int file, long ms) {
  std::vector<char> buffer(1 << 20);
  for (const std::int64_t end = own_cpu_us() + ms * 1000; own_cpu_us() < end;)
    read_file(file, buffer);
}

int compare_numbers(const void* a, const void* b) {
  return *static_cast<const int*>(a) - *static_cast<const int*>(b);
}

void sort_numbers(std::vector<int>& numbers) {
  std::qsort(numbers.data(), numbers.size(), sizeof(int), compare_numbers);
}

}  // extern "C"

namespace {

// Faults in the code and the stack beforehand, so that they do not add to the known page faults.
void warm_up() {
  std::array<volatile char, 65'536> stack{};
  stack.back() = 1;
  follow("", 1);
}

}  // namespace

void shares(const Arguments& arguments) {
  Report& of_light = new_report("light");
  Report& of_heavy = new_report("heavy");
  for (long round = 0; round < number(arguments, 0); ++round) {
    add_usage(of_light, light, number(arguments, 1));
    add_usage(of_heavy, heavy, 3 * number(arguments, 1));
  }
}

void phases(const Arguments& arguments) {
  Report& of_faults = new_report("make_faults");
  Report& of_compute = new_report("compute");
  for (long round = 0; round < number(arguments, 0); ++round) {
    add_usage(of_faults, make_faults, number(arguments, 1));
    add_usage(of_compute, compute, number(arguments, 2));
  }
}

void tree(const Arguments& /*arguments*/) {
  trunk();
}

void permutations(const Arguments& arguments) {
  warm_up();
  std::string path("abcdefg", static_cast<std::size_t>(number(arguments, 0)));
  long rank = 0;
  do {
    follow(path.c_str(), 1 + rank++ % 5);
  } while (std::next_permutation(path.begin(), path.end()));
}

void paths(const Arguments& arguments) {
  warm_up();
  for (long made = 0; made < number(arguments, 0); ++made) {
    std::string path(7, 'a');
    long rest = made;
    for (char& letter : path) letter = static_cast<char>('a' + std::exchange(rest, rest / 7) % 7);
    follow(path.c_str(), 1);
  }
}

void deep(const Arguments& arguments) {
  warm_up();
  recurse(number(arguments, 0), 20);
}

void reader(const Arguments& arguments) {
  const int file = open(arguments.at(0).c_str(), O_RDONLY);
  if (file < 0) die("open");
  enter_kernel(file, number(arguments, 1));
}

void sorter(const Arguments& arguments) {
  std::vector<int> numbers(20'000);
  unsigned state = 1;
  for (const std::int64_t end = own_cpu_us() + number(arguments, 0) * 1000; own_cpu_us() < end;) {
    for (int& one : numbers) one = static_cast<int>((state = state * 1664525 + 1013904223) >> 8);
    sort_numbers(numbers);
  }
}

void clocks(const Arguments& arguments) {
  timespec now{};
  for (const std::int64_t end = own_cpu_us() + number(arguments, 0) * 1000; own_cpu_us() < end;) {
    for (int call = 0; call < 1000; ++call) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    for (int call = 0; call < 1000; ++call) std::time(nullptr);
  }
}

}  // namespace workload
