#include "harness.h"

#include <linux/sched.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <span>
#include <vector>

namespace workload {
namespace {

constexpr std::size_t kMaxReports = 1'000'000;

std::size_t reports_made = 0;

std::span<Report> reports() {
  static void* const memory = mmap(nullptr, kMaxReports * sizeof(Report), PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) die("mmap");
  return {static_cast<Report*>(memory), kMaxReports};
}

std::int64_t thread_cpu_ns() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

std::vector<int> allowed_cpus() {
  cpu_set_t set;
  sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu)
    if (CPU_ISSET(cpu, &set)) cpus.push_back(static_cast<int>(cpu));
  return cpus;
}

const std::vector<int> kAllowedCpus = allowed_cpus();

struct Task {
  Report* report;
  std::function<void(Report&)> work;
};

}  // namespace

void die(const char* what) {
  std::perror(what);
  _exit(99);
}

Usage own_usage() {
  // Reading the clock first brings the time in getrusage up to date.
  thread_cpu_ns();
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  const auto ns = [](const timeval& time) {
    return (time.tv_sec * 1'000'000 + time.tv_usec) * 1000;
  };
  return {usage.ru_minflt + usage.ru_majflt, usage.ru_nvcsw + usage.ru_nivcsw,
          ns(usage.ru_utime) + ns(usage.ru_stime)};
}

Report& new_report(std::string_view role) {
  if (reports_made == kMaxReports) die("too many reports");
  Report& report = reports()[reports_made++];
  role.copy(report.role.data(), report.role.size() - 1);
  return report;
}

void begin(Report& report) {
  prctl(PR_SET_NAME, report.role.data());
  report.pid = getpid();
  report.tid = gettid();
  report.start = own_usage();
}

void finish(Report& report) {
  // The first round faults in all that the second one touches.
  for (const long call : {SYS_gettid, SYS_exit}) {
    report.end = own_usage();
    syscall(call, 0);
  }
  std::abort();
}

pthread_t start_thread(std::string_view role, std::function<void(Report&)> work) {
  static std::deque<Task> tasks;
  Task& task = tasks.emplace_back(Task{&new_report(role), std::move(work)});
  const auto run = [](void* argument) -> void* {
    const Task& own = *static_cast<Task*>(argument);
    begin(*own.report);
    own.work(*own.report);
    finish(*own.report);
  };

  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{256} * 1024);
  pthread_t thread{};
  if (pthread_create(&thread, &attributes, run, &task) != 0) die("pthread_create");
  return thread;
}

void join(pthread_t thread) {
  pthread_join(thread, nullptr);
}

void run_process(std::string_view role, pid_t pid, const std::function<void()>& work) {
  Report& report = new_report(role);
  clone_args arguments{.exit_signal = SIGCHLD};
  if (pid != 0) {
    arguments.set_tid = reinterpret_cast<std::uintptr_t>(&pid);
    arguments.set_tid_size = 1;
  }
  const auto child = static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof arguments));
  if (child < 0) die("clone3");
  if (child == 0) {
    begin(report);
    work();
    finish(report);
  }
  waitpid(child, nullptr, 0);
}

void print_reports() {
  for (const Report& report : reports().first(reports_made)) {
    std::printf("%s %d %d", report.role.data(), report.pid, report.tid);
    for (const Usage& usage : {report.start, report.end})
      std::printf(" %ld %ld %lld", usage.faults, usage.switches,
                  static_cast<long long>(usage.cpu_ns));
    std::printf("\n");
  }
  std::fflush(stdout);
}

void touch(long pages) {
  if (pages == 0) return;
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t size = static_cast<std::size_t>(pages) * page;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) die("mmap");
  madvise(memory, size, MADV_NOHUGEPAGE);
  for (std::size_t at = 0; at < size; at += page) static_cast<volatile char*>(memory)[at] = 1;
  munmap(memory, size);
}

void spin(long cpu_ms) {
  const std::int64_t end = thread_cpu_ns() + cpu_ms * 1'000'000;
  while (thread_cpu_ns() < end)
    for (int step = 0; step < 20'000; ++step) asm volatile("");
}

void execute(long instructions) {
  long rounds = instructions / 2;
#if defined(__aarch64__)
  asm volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(rounds) : : "cc");
#elif defined(__x86_64__)
  asm volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
#else
  if (rounds > 0) die("no loop of known length for this architecture");
#endif
}

void nap(long times) {
  for (long nap = 0; nap < times; ++nap) usleep(200);
}

void pin(int rank) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(
      static_cast<std::size_t>(kAllowedCpus[static_cast<std::size_t>(rank) % kAllowedCpus.size()]),
      &set);
  if (sched_setaffinity(0, sizeof set, &set) != 0) die("sched_setaffinity");
}

StartGate::StartGate() {
  if (pipe(pipe_.data()) != 0) die("pipe");
}

void StartGate::wait() const {
  char byte = 0;
  if (read(pipe_[0], &byte, 1) < 0) die("read");
}

void StartGate::open() const {
  close(pipe_[1]);
}

}  // namespace workload
