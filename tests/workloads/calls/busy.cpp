// The benchmark's job: optimised code with recursion, containers and calls into libc.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <map>
#include <random>
#include <unordered_map>

#include "calls.h"

namespace workload {
namespace {

using Text = std::vector<std::string>;

[[gnu::noinline]] Text make_text(std::minstd_rand& dice) {
  Text text(4000);
  for (std::string& word : text)
    for (auto letters = 2 + dice() % 24; letters > 0; --letters)
      word.push_back(static_cast<char>('a' + dice() % 6));
  return text;
}

[[gnu::noinline]] std::size_t count_words(const Text& text) {
  std::unordered_map<std::string, int> counts;
  for (const std::string& word : text) ++counts[word];
  return counts.size();
}

[[gnu::noinline]] std::size_t index_words(const Text& text) {
  std::map<std::string, std::vector<std::size_t>> positions;
  for (std::size_t at = 0; at < text.size(); ++at) positions[text[at]].push_back(at);
  return positions.size();
}

[[gnu::noinline]] std::size_t sort_words(Text text) {
  std::sort(text.begin(), text.end());
  return static_cast<std::size_t>(std::unique(text.begin(), text.end()) - text.begin());
}

// As in a server, the same work is reached through several depths of callers.
[[gnu::noinline]] void handle(std::minstd_rand& dice, unsigned long layers) {
  if (layers > 0) {
    handle(dice, layers - 1);
    asm volatile("");
    return;
  }
  const Text text = make_text(dice);
  const std::size_t words = count_words(text);
  if (index_words(text) != words || sort_words(text) != words) die("the counts differ");
}

}  // namespace

void busy(const Arguments& arguments) {
  std::atomic<bool> stop = false;
  std::atomic<long> rounds = 0;
  const auto serve = [&](Report& report) {
    std::minstd_rand dice(static_cast<unsigned>(report.tid));
    for (; !stop; ++rounds) handle(dice, 4 + 4 * (dice() % 4));
  };
  const std::array threads{start_thread("busy", serve), start_thread("busy", serve)};
  sleep(static_cast<unsigned>(number(arguments, 0)));
  stop = true;
  for (const pthread_t thread : threads) join(thread);

  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  std::printf("rounds %ld\ncpu_us %ld\n", rounds.load(),
              used.tv_sec * 1'000'000 + used.tv_nsec / 1000);
}

}  // namespace workload
