// Counts one region of this program for each of its threads, also those that end inside it.
#include <perftally/perftally.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <thread>

namespace {

// One page fault for each.
void touch_pages(std::size_t pages) {
  const auto page = static_cast<std::size_t>(getpagesize());
  const std::size_t size = pages * page;
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) std::abort();
  madvise(memory, size, MADV_NOHUGEPAGE);
  for (std::size_t at = 0; at < size; at += page) static_cast<volatile char*>(memory)[at] = 1;
  munmap(memory, size);
}

void region() {
  std::vector<std::thread> workers;
  for (std::size_t number = 1; number <= 3; ++number)
    workers.emplace_back([number] {
      pthread_setname_np(pthread_self(), ("worker-" + std::to_string(number)).c_str());
      touch_pages(number * 1000);
    });
  touch_pages(500);
  for (std::thread& worker : workers) worker.join();
}

std::string text_of(const std::optional<perftally::Count>& count) {
  return count ? std::to_string(count->value) : "<not counted>";
}

template <class Cell>
void print_line(const std::string& label, const perftally::Counts& counts, const Cell& cell) {
  std::cout << std::left << std::setw(16) << label << std::right;
  for (const perftally::Event& event : counts.events()) std::cout << std::setw(18) << cell(event);
  std::cout << '\n';
}

void print(const perftally::Counts& counts) {
  using perftally::Event;
  print_line("thread", counts, [](const Event& event) { return event.name(); });
  for (const perftally::Row& row : counts.rows())
    print_line(*row.comm(), counts, [&](const Event& event) { return text_of(row.count(event)); });
  print_line("unattributed", counts, [](const Event& event) { return event.unattributed(); });
  print_line("total", counts, [](const Event& event) { return text_of(event.total()); });
}

void warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) std::cerr << "warning: " << warning << '\n';
}

}  // namespace

int main() {
  try {
    perftally::Session session(perftally::Options::this_process()
                                   .events("page-faults,task-clock,context-switches")
                                   .by("thread"));
    touch_pages(10'000);  // before the region, and so not in its counts

    const perftally::Snapshot before = session.snapshot();
    region();
    const perftally::Counts counts = session.snapshot() - before;

    warn(session.take_warnings());
    warn(counts.warnings());
    print(counts);
    return 0;
  } catch (const perftally::Error& error) {
    std::cerr << "error: " << error.what() << '\n' << error.remedy() << '\n';
    return 1;
  }
}
