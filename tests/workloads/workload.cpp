// Programs whose behaviour is known, for the tests and the benchmark: `workload NAME [ARGUMENTS]`.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "harness.h"
#include "tenants.h"

namespace workload {
namespace {

void join_all(std::vector<pthread_t>& threads) {
  for (const pthread_t thread : threads) join(thread);
  threads.clear();
}

sigset_t block_go_signal() {
  sigset_t go;
  sigemptyset(&go);
  sigaddset(&go, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &go, nullptr);
  return go;
}

// Threads and a process that differ in faults, switches and CPU time.
// Ends well within 400 ms. At 1,000 Hz and 250 ticks a second, a CPU that is idle for so long
// reaches the kernel's limit of samples between ticks, and a thread that wakes there is throttled.
void mix(const Arguments& /*arguments*/) {
  run_process("child", 0, [] { touch(700); });
  std::vector<pthread_t> threads{
      start_thread("toucher", [](Report&) { touch(5000); }),
      start_thread("napper", [](Report&) { nap(300); }),
      start_thread("spinner", [](Report&) { spin(300); }),
      start_thread("idler", [](Report&) {}),
  };
  join_all(threads);
}

// PAGES
void touch_pages(const Arguments& arguments) {
  touch(number(arguments, 0));
}

// PAGES
void fork_child(const Arguments& arguments) {
  run_process("child", 0, [&] { touch(number(arguments, 0)); });
}

// pinned|migrating: two threads do 1 and 10 parts of work.
void ratio(const Arguments& arguments) {
  const bool migrating = arguments.at(0) == "migrating";
  const auto worker = [migrating](long parts) {
    return [migrating, parts](Report&) {
      for (int round = 0; round < 20; ++round) {
        pin(migrating ? round : 0);
        touch(50 * parts);
        spin(3 * parts);
      }
    };
  };
  std::vector<pthread_t> threads{start_thread("light", worker(1)),
                                 start_thread("heavy", worker(10))};
  join_all(threads);
}

// MS...: a thread for each, which computes for that long.
void spinners(const Arguments& arguments) {
  std::vector<pthread_t> threads;
  for (const std::string& ms : arguments)
    threads.push_back(start_thread("spinner", [&ms](Report&) { spin(std::stol(ms)); }));
  join_all(threads);
}

// CPUS MS: a thread computes for that long on each of the first CPUs in turn.
void hopper(const Arguments& arguments) {
  join(start_thread("hopper", [&](Report&) {
    for (int rank = 0; rank < number(arguments, 0); ++rank) {
      pin(rank);
      spin(number(arguments, 1));
    }
  }));
}

// THREADS PAGES AT_ONCE [PAUSE_US]
void short_threads(const Arguments& arguments) {
  const long pages = number(arguments, 1);
  const auto at_once = static_cast<std::size_t>(number(arguments, 2));
  const auto pause_us = static_cast<useconds_t>(arguments.size() > 3 ? number(arguments, 3) : 0);
  std::vector<pthread_t> threads;
  for (long made = 0; made < number(arguments, 0); ++made) {
    threads.push_back(start_thread("short", [pages](Report&) { touch(pages); }));
    if (threads.size() < at_once) continue;
    join_all(threads);
    if (pause_us > 0) usleep(pause_us);
  }
  join_all(threads);
}

// THREADS PAGES: all are alive at once.
void crowd(const Arguments& arguments) {
  pthread_barrier_t everyone;
  pthread_barrier_init(&everyone, nullptr, static_cast<unsigned>(number(arguments, 0)));
  std::vector<pthread_t> threads;
  threads.reserve(static_cast<std::size_t>(number(arguments, 0)));
  for (long made = 0; made < number(arguments, 0); ++made) {
    threads.push_back(start_thread("crowd", [&](Report&) {
      touch(number(arguments, 1));
      pthread_barrier_wait(&everyone);
      touch(number(arguments, 1));
    }));
  }
  join_all(threads);
}

// PAGES...: one process for each, all with the same pid.
void reuse(const Arguments& arguments) {
  const pid_t pid = fork();
  if (pid == 0) _exit(0);
  waitpid(pid, nullptr, 0);
  for (const std::string& pages : arguments)
    run_process("reused", pid, [&] { touch(std::stol(pages)); });
}

// PAGES: on the first CPU, then twice as many on the second.
void two_cpus(const Arguments& arguments) {
  join(start_thread("mover", [&](Report&) {
    for (int round = 0; round < 20; ++round) {
      pin(round % 2);
      touch(number(arguments, 0) / 10 * (1 + round % 2));
    }
  }));
}

// NAME PAGES [NAME PAGES]...: the main thread takes each name in turn.
void names(const Arguments& arguments) {
  for (std::size_t at = 0; at < arguments.size(); at += 2) {
    prctl(PR_SET_NAME, arguments[at].c_str());
    touch(number(arguments, at + 1));
  }
}

// The main thread renames one that is asleep, and ends the process before that one wakes.
void rename_sleeper(const Arguments& /*arguments*/) {
  static std::atomic<bool> touched = false;
  const pthread_t sleeper = start_thread("before", [](Report&) {
    touch(1000);
    touched = true;
    pause();
  });
  while (!touched) nap(1);
  nap(50);
  pthread_setname_np(sleeper, "after");
  usleep(300'000);
}

void touch_and_exec(const Arguments& arguments) {
  touch(number(arguments, 0));
  spin(5);
  execl("/proc/self/exe", "workload", "exec-tail", arguments.at(1).c_str(), nullptr);
  die("exec");
}

// PAGES PAGES: a thread that is not the leader touches the first, and after its exec the second.
void exec_from_thread(const Arguments& arguments) {
  join(start_thread("execer", [&](Report&) { touch_and_exec(arguments); }));
}

void exec_tail(const Arguments& arguments) {
  Report& report = new_report("after-exec");
  begin(report);
  touch(number(arguments, 0));
  spin(5);
  report.end = own_usage();
}

// PAGES: a thread touches them, and then the process is killed under it.
void killed(const Arguments& arguments) {
  join(start_thread("victim", [&](Report& report) {
    touch(number(arguments, 0));
    print_reports();  // faults in what the real one needs
    report.end = own_usage();
    print_reports();
    kill(getpid(), SIGKILL);
  }));
}

// PAGES THREADS GAP_US: four workers wait for SIGUSR1, while up to THREADS more are created one by
// one and wait too. Then a last one starts, and all touch their pages.
void attach_target(const Arguments& arguments) {
  const sigset_t go = block_go_signal();
  const StartGate gate;
  const auto work = [&](Report& report) {
    gate.wait();
    report.start = own_usage();
    touch(number(arguments, 0));
  };
  std::vector<pthread_t> threads;
  threads.reserve(4);
  for (int made = 0; made < 4; ++made) threads.push_back(start_thread("worker", work));
  nap(50);
  std::puts("ready");
  std::fflush(stdout);

  const timespec gap{.tv_nsec = number(arguments, 2) * 1000};
  for (long created = 0; sigtimedwait(&go, nullptr, &gap) < 0; ++created)
    if (created < number(arguments, 1)) threads.push_back(start_thread("newborn", work));
  threads.push_back(start_thread("latecomer", work));
  gate.open();
  join_all(threads);
}

// PAGES PAGES: exec-from-thread, whose thread prints its tid and waits for SIGUSR1 first.
void exec_when_poked(const Arguments& arguments) {
  const sigset_t go = block_go_signal();
  join(start_thread("execer", [&](Report&) {
    std::printf("%d ready\n", gettid());
    std::fflush(stdout);
    sigwaitinfo(&go, nullptr);
    touch_and_exec(arguments);
  }));
}

// SLEEPERS GAP_US: with that many idle threads, forks one child after another to touch 100 pages.
void forker(const Arguments& arguments) {
  const StartGate never;
  for (long made = 0; made < number(arguments, 0); ++made)
    start_thread("sleeper", [&](Report&) { never.wait(); });
  std::puts("ready");
  std::fflush(stdout);
  signal(SIGCHLD, SIG_IGN);
  for (const auto gap_us = static_cast<useconds_t>(number(arguments, 1));; usleep(gap_us)) {
    if (fork() != 0) continue;
    usleep(30'000);
    touch(100);
    _exit(0);
  }
}

// PAGES leader|thread: that one execs this again and again, beside children that exec too. After
// SIGUSR1 a last thread touches the pages.
void exec_storm(const Arguments& arguments) {
  const sigset_t go = block_go_signal();
  const timespec now{};
  if (sigtimedwait(&go, nullptr, &now) > 0)
    return join(start_thread("survivor", [&](Report&) { touch(number(arguments, 0)); }));
  if (arguments.size() == 2) {
    std::puts("ready");
    std::fflush(stdout);
  }
  signal(SIGCHLD, SIG_IGN);
  if (fork() == 0) {
    execl("/bin/true", "true", nullptr);
    _exit(1);
  }
  const auto again = [&] {
    execl("/proc/self/exe", "workload", "exec-storm", arguments.at(0).c_str(),
          arguments.at(1).c_str(), "again", nullptr);
    die("exec");
  };
  if (arguments.at(1) == "leader") again();
  join(start_thread("execer", [&](Report&) { again(); }));
}

// PID: sets an attach-target going, and waits to be ended.
void poke(const Arguments& arguments) {
  kill(static_cast<pid_t>(number(arguments, 0)), SIGUSR1);
  pause();
}

// PAGES: touches them, says so, and waits to be ended.
void linger(const Arguments& arguments) {
  touch(number(arguments, 0));
  std::printf("ready %d\n", getpid());
  std::fflush(stdout);
  for (;;) pause();
}

// Faults at rates that differ a hundredfold, so that periods in frequency mode differ too.
void bursts(const Arguments& /*arguments*/) {
  join(start_thread("bursts", [](Report&) {
    for (int round = 0; round < 100; ++round) {
      touch(round % 20 < 10 ? 2000 : 20);
      spin(1);
    }
  }));
}

// INSTRUCTIONS...: a thread for each, all at once, named "loop" and its position.
void loops(const Arguments& arguments) {
  std::vector<pthread_t> threads;
  threads.reserve(arguments.size());
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    threads.push_back(start_thread("loop" + std::to_string(at),
                                   [count = number(arguments, at)](Report&) { execute(count); }));
  }
  join_all(threads);
}

// ROUNDS: two threads on one CPU pass a byte to and fro.
void ping_pong(const Arguments& arguments) {
  std::array<int, 2> there{};
  std::array<int, 2> back{};
  if (pipe(there.data()) != 0 || pipe(back.data()) != 0) die("pipe");
  const long rounds = number(arguments, 0);
  const auto player = [rounds](int in, int out, bool serves) {
    return [=](Report&) {
      char byte = 0;
      for (long round = 0; round < rounds; ++round) {
        if (serves && write(out, &byte, 1) != 1) die("write");
        if (read(in, &byte, 1) != 1) die("read");
        if (!serves && write(out, &byte, 1) != 1) die("write");
      }
    };
  };
  pin(0);
  std::vector<pthread_t> threads{start_thread("ping", player(back[0], there[1], true)),
                                 start_thread("pong", player(there[0], back[1], false))};
  join_all(threads);
}

}  // namespace
}  // namespace workload

int main(int argc, char** argv) {
  using namespace workload;
  const std::map<std::string, void (*)(const Arguments&)> workloads{
      {"mix", mix},
      {"touch", touch_pages},
      {"fork", fork_child},
      {"ratio", ratio},
      {"spinners", spinners},
      {"hopper", hopper},
      {"short", short_threads},
      {"crowd", crowd},
      {"reuse", reuse},
      {"two-cpus", two_cpus},
      {"names", names},
      {"rename-sleeper", rename_sleeper},
      {"exec-from-thread", exec_from_thread},
      {"exec-tail", exec_tail},
      {"killed", killed},
      {"attach-target", attach_target},
      {"exec-when-poked", exec_when_poked},
      {"forker", forker},
      {"exec-storm", exec_storm},
      {"poke", poke},
      {"linger", linger},
      {"bursts", bursts},
      {"loops", loops},
      {"visits", visits},
      {"tenants", tenants},
      {"resident", resident},
      {"relay", relay},
      {"ping-pong", ping_pong},
  };
  const auto found = argc > 1 ? workloads.find(argv[1]) : workloads.end();
  if (found == workloads.end()) {
    std::fputs("usage: workload NAME [ARGUMENTS]\n", stderr);
    return 2;
  }
  found->second({argv + 2, argv + argc});
  print_reports();
  return 0;
}
