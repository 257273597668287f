// Threads and processes that report their own getrusage as the very last thing they do.
#pragma once

#include <pthread.h>
#include <sys/types.h>

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace workload {

using Arguments = std::vector<std::string>;

inline long number(const Arguments& arguments, std::size_t index) {
  return std::stol(arguments.at(index));
}

struct Usage {
  long faults = 0;
  long switches = 0;
  std::int64_t cpu_ns = 0;
};

// What one thread measured of itself. It is in memory that forked children share.
struct Report {
  std::array<char, 16> role{};
  pid_t pid = 0;
  pid_t tid = 0;
  // At the start of the part that an attached profiler must see, and at the end.
  Usage start;
  Usage end;
};

Usage own_usage();

// Only the main thread may call it.
Report& new_report(std::string_view role);
// Names the calling thread after its role.
void begin(Report& report);
// Ends the calling thread, with no chance of another fault.
[[noreturn]] void finish(Report& report);

pthread_t start_thread(std::string_view role, std::function<void(Report&)> work);
void join(pthread_t thread);
// `pid` is the one that the child must get, or 0.
void run_process(std::string_view role, pid_t pid, const std::function<void()>& work);

// One line for each: role, pid, tid, then faults, switches and CPU time at the start and at the
// end.
void print_reports();

// Makes exactly that many page faults, and a few for its own code at first.
void touch(long pages);
void spin(long cpu_ms);
// Runs a loop of that many instructions, an even number above 0.
void execute(long instructions);
void nap(long times);
// Pins the thread to the CPU of that rank among those that the process was allowed at its start.
void pin(int rank);

// Holds threads until it opens.
class StartGate {
 public:
  StartGate();
  void wait() const;
  void open() const;

 private:
  std::array<int, 2> pipe_{};
};

[[noreturn]] void die(const char* what);

}  // namespace workload
