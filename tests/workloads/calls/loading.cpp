// Code that comes and goes while the program runs.
#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/inotify.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstring>

#include "calls.h"

// The linker makes these for a section.
extern const char kTemplateStart[] asm("__start_jit_template");
extern const char kTemplateEnd[] asm("__stop_jit_template");

namespace workload {

using Entry = void (*)(long);

extern "C" {

void call_red(Entry entry, long pages) {
  entry(pages);
}

void call_tan(Entry entry, long pages) {
  entry(2 * pages);
}

// It refers to nothing outside itself, so a copy runs anywhere.
[[gnu::section("jit_template")]] void write_pages(volatile char* memory, long size, long page) {
  for (long at = 0; at < size; at += page) memory[at] = 1;
}

void run_slot(char* code, long pages) {
  const long size = pages * getpagesize();
  void* memory = mmap(nullptr, static_cast<std::size_t>(size), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) die("mmap");
  madvise(memory, static_cast<std::size_t>(size), MADV_NOHUGEPAGE);
  reinterpret_cast<decltype(&write_pages)>(code)(static_cast<char*>(memory), size, getpagesize());
}

}  // extern "C"

namespace {

// A thread on the second CPU that makes calls for the first.
class CallerThread {
 public:
  CallerThread() {
    sem_init(&asked_, 0, 0);
    sem_init(&done_, 0, 0);
    pin(0);
    thread_ = start_thread("deputy", [this](Report&) {
      pin(1);
      for (; sem_wait(&asked_) == 0 && job_; sem_post(&done_)) job_();
    });
  }
  CallerThread(const CallerThread&) = delete;
  CallerThread& operator=(const CallerThread&) = delete;
  ~CallerThread() {
    job_ = nullptr;
    sem_post(&asked_);
    join(thread_);
  }

  void run(const std::function<void()>& job) {
    job_ = job;
    sem_post(&asked_);
    sem_wait(&done_);
  }

 private:
  sem_t asked_{};
  sem_t done_{};
  std::function<void()> job_;
  pthread_t thread_{};
};

}  // namespace

void plugins(const Arguments& arguments) {
  CallerThread caller;
  // The thread's first allocation maps memory, which could take a library's place.
  caller.run([] { std::free(std::malloc(1)); });
  const long pages = number(arguments, 1);
  Entry previous = nullptr;
  long reused = 0;
  for (long turn = 0; turn < 2 * number(arguments, 0); ++turn) {
    const bool red = turn % 2 == 0;
    void* library = dlopen(arguments.at(red ? 3 : 4).c_str(), RTLD_NOW);
    if (library == nullptr) die(dlerror());
    const auto entry = reinterpret_cast<Entry>(dlsym(library, "twin_entry"));
    if (entry == previous) ++reused;
    previous = entry;

    const auto call = [&] { (red ? call_red : call_tan)(entry, pages); };
    if (arguments.at(2) == "same")
      call();
    else
      caller.run(call);
    dlclose(library);
    if (turn % 8 < 4) usleep(2000);
  }
  std::printf("reused %ld\n", reused);
}

void jit(const Arguments& arguments) {
  constexpr long kSlots = 6;
  constexpr long kSlotSize = 256;
  void* memory = mmap(nullptr, kSlots * kSlotSize, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) die("mmap");
  char* code = static_cast<char*>(memory);
  for (long slot = 0; slot < kSlots; ++slot)
    std::copy(kTemplateStart, kTemplateEnd, code + slot * kSlotSize);
  __builtin___clear_cache(code, code + kSlots * kSlotSize);

  const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  std::FILE* map = std::fopen(path.c_str(), "w");
  if (map == nullptr) die("fopen");
  for (std::size_t at = 1; at < arguments.size(); at += 3)
    std::fprintf(map, "%lx %lx %s\n",
                 reinterpret_cast<unsigned long>(code + number(arguments, at) * kSlotSize),
                 static_cast<unsigned long>(number(arguments, at + 1) * kSlotSize),
                 arguments.at(at + 2).c_str());
  std::fclose(map);
  std::printf("map %s\n", path.c_str());
  // The map's own time then shows that all its lines came before the samples.
  usleep(40'000);

  for (long slot = 0; slot < kSlots; ++slot) run_slot(code + slot * kSlotSize, 100L << slot);
  usleep(static_cast<useconds_t>(number(arguments, 0) * 1000));
}

void rejit(const Arguments& arguments) {
  void* memory =
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) die("mmap");
  char* code = static_cast<char*>(memory);
  __builtin___clear_cache(code, std::copy(kTemplateStart, kTemplateEnd, code));

  const std::string path = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  const int map = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  pollfd opens{.fd = inotify_init(), .events = POLLIN};
  if (map < 0 || inotify_add_watch(opens.fd, path.c_str(), IN_OPEN) < 0) die("inotify");
  std::printf("map %s\n", path.c_str());
  int tries_left = arguments.at(0) == "wait" ? 1000 : 0;
  // A reader opens the map when it has grown. The first opening may have begun before now, and the
  // second is over when the third begins.
  const auto await_reader = [&] {
    std::array<char, 256> events{};
    for (int seen = 0; seen < 3 && tries_left > 0; --tries_left)
      if (write(map, "\n", 1) == 1 && poll(&opens, 1, 30) == 1 &&
          read(opens.fd, events.data(), events.size()) > 0)
        ++seen;
  };
  for (const auto& [name, pages] : {std::pair("old_code", 900), {"new_code", 100}}) {
    dprintf(map, "%lx 100 %s\n", reinterpret_cast<unsigned long>(code), name);
    await_reader();
    run_slot(code, pages);
    await_reader();
  }
}

void forks(const Arguments& arguments) {
  const auto map_code = [](void* address, int flags) {
    return mmap(address, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  };
  const long step = 2L * getpagesize();
  const auto size = static_cast<std::size_t>(number(arguments, 0) * step);
  void* memory = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long i = 0; i < number(arguments, 0); ++i)
    if (map_code(static_cast<char*>(memory) + i * step, MAP_FIXED) == MAP_FAILED) die("mmap");
  // Unmapping keeps the forks fast. The kernel writes no record for it, so a profiler still has all
  // the mappings.
  munmap(memory, size);
  for (long i = 0; i < number(arguments, 1); ++i) {
    if (fork() == 0) _exit(map_code(nullptr, 0) == MAP_FAILED ? 1 : 0);
    wait(nullptr);
  }
}

}  // namespace workload
