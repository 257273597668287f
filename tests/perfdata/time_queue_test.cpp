// The queue that sorts a file's records, with so little memory that most are spilled to disk.
#include "perfdata/ordering/time_queue.h"

#include "support/property.h"

namespace perftally::test {
namespace {

TEST(TimeQueue, GivesWhatAStableSortWouldWhateverItsMemory) {
  expect_property([] {
    using Item = std::pair<std::uint64_t, std::string>;
    TimeQueue queue(*rc::gen::element<std::size_t>(1, 200, 3000, 1'000'000));
    std::vector<Item> waiting;
    const auto drain = [&](std::uint64_t time_ns) {
      std::vector<Item> taken;
      queue.drain(time_ns, [&](const TimeQueue::Label& label, Bytes bytes) {
        taken.emplace_back(label.time_ns, as_text(bytes));
        return true;
      });
      std::stable_sort(waiting.begin(), waiting.end(),
                       [](const Item& a, const Item& b) { return a.first < b.first; });
      const auto end = std::find_if(waiting.begin(), waiting.end(),
                                    [&](const Item& item) { return item.first > time_ns; });
      RC_ASSERT(taken == std::vector(waiting.begin(), end));
      waiting.erase(waiting.begin(), end);
    };

    const auto times =
        *rc::gen::container<std::vector<std::uint64_t>>(rc::gen::inRange<std::uint64_t>(0, 30));
    for (std::size_t step = 0; step < times.size(); ++step) {
      std::string text = std::to_string(step);
      if (times[step] % 7 == 0) text.resize(UINT16_MAX, 'x');
      queue.push({times[step]}, std::as_bytes(std::span(text)));
      waiting.emplace_back(times[step], text);
      if (step % 23 == 22) drain(times[step]);
    }
    drain(UINT64_MAX);
  });
}

}  // namespace
}  // namespace perftally::test
