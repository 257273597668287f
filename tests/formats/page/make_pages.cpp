// Writes the pages that the browser tests open into a directory. Those tests repeat the figures.
#include <fmt/core.h>

#include <fstream>
#include <random>

#include "formats/writer.h"
#include "sketch.h"

namespace perftally::test {
namespace {

constexpr std::uint64_t kM = 1'000'000;

EventInfo cpu_clock() {
  return {.name = "cpu-clock", .unit = "ns"};
}

// 1,000 ms in all. Instructions per cycle are 0.25 in `chase`, and 4 in `multiply`.
Report shop() {
  Sketch sketch({cpu_clock(),
                 {.name = "cycles"},
                 {.name = "instructions"},
                 {.name = "page-faults", .charged_to = "cpu-clock"},
                 {.name = "energy", .unit = "Joules", .scale = 0.25},
                 {.name = "branches", .status_if_unopened = Status::kNotCounted}},
                kM);
  sketch.begin_thread(100, 100, "shop");
  sketch.add({"main", "chase"}, {200 * kM, 400 * kM, 100 * kM, 0});
  sketch.add({"main", "load", "sys_read"}, {98 * kM, 100 * kM, 100 * kM, 900});
  sketch.add({"main", "load"}, {2 * kM, 2 * kM, 2 * kM, 0});
  sketch.begin_thread(100, 101, "worker");
  sketch.add({"main", "multiply"}, {300 * kM, 100 * kM, 400 * kM, 100});
  sketch.add_uncovered({100 * kM});
  sketch.begin_thread(100, 102, "worker");
  sketch.add({"main", "walk", "walk", "walk", "sys_read"}, {150 * kM, 100 * kM, 100 * kM});
  sketch.add({"main", "walk"}, {60 * kM, 50 * kM, 50 * kM});
  sketch.add({"main", "yawn"}, {40 * kM, 3 * kM, 3 * kM});
  sketch.add_to_no_row({50 * kM, 0, 0, 0, 10});
  Report report = sketch.finish("./shop --orders 1000");
  report.losses.threads = 3;
  return report;
}

Report hostile() {
  const std::string tag = "</script><script>alert(1)</script>";
  Sketch sketch({{.name = tag, .unit = "<b>"}, {.name = "__proto__", .charged_to = tag}}, 1);
  sketch.begin_thread(1, 1, "<img src=x>\n\xff");
  std::uint64_t count = 100;
  for (const std::string& name : std::vector<std::string>{
           tag, "<!--<script>", "<img src=x onerror=alert(2)>", "\"'`${alert(3)};\\", "a\nb\u2028c",
           "bad\xff\xc3", "__proto__", "constructor", "$&$1@DATA@", "&lt;(", "日本語🔥"})
    sketch.add({name}, {count--, 1});
  Code& code = sketch.profile().code;
  code[ModuleId{0}].path = "/<svg onload=alert(4)>";
  return sketch.finish("</title><img src=x onerror=alert(5)>");
}

Report huge_counts() {
  Sketch sketch({{.name = "cycles"}}, kM * kM);
  sketch.begin_thread(1, 1, "less");
  sketch.add({"f"}, {9'007'199'254'740'992});
  sketch.begin_thread(1, 2, "more");
  sketch.add({"f"}, {9'007'199'254'740'993});
  return sketch.finish("huge counts");
}

// Two calls from one line are one frame, and `helper` is inlined.
Report lines_by_cpu() {
  Sketch sketch({{.name = "cycles"}}, 1, {.cpu = true});
  Code& code = sketch.profile().code;
  const SourceId source = code.add_source("/src/a.c");
  const FunctionId outer = code.add_function({"outer"});
  const Frame inlined{code.add_function({"helper"}), source, 3};
  const auto add = [&](std::vector<Frame> frames, std::uint64_t count) {
    const LocationId location = code.add_named_location({.frames = std::move(frames)});
    sketch.add(sketch.profile().stacks.add(kEmptyStack, location), {count});
  };
  sketch.begin_row({.place = {.cpu = Cpu{1}}});
  add({inlined, {outer, source, 10}}, 30);
  add({inlined, {outer, source, 10}}, 20);
  sketch.begin_row({.place = {.cpu = Cpu{11}}});
  add({{outer, source, 20}}, 25);
  add({{code.add_nameless(ModuleId{0}, 0x1a2b)}}, 25);
  return sketch.finish("lines");
}

// One thread had the counter for half of its time, and the other never.
Report multiplexed() {
  Sketch sketch({{.name = "cycles"}}, 1);
  sketch.begin_thread(1, 1, "ran");
  sketch.add({"f"}, {100});
  sketch.begin_thread(1, 2, "waited");
  Report report = sketch.finish("multiplexed");
  report.rows.cells(0)[0] += {.enabled_ns = 20, .running_ns = 10};
  report.rows.cells(1)[0] += {.enabled_ns = 20};
  report.events[0].total += {.enabled_ns = 40, .running_ns = 10};
  return report;
}

Report weights() {
  constexpr MemoryLevel kL1{1};
  constexpr MemoryLevel kRam{13};
  Sketch sketch({{.name = "mem-loads"}}, 1);
  sketch.begin_thread(1, 1, "near");
  sketch.add({"main", "scan"}, {900});
  sketch.weigh(sketch.stack({"main", "scan"}), kL1, 7ULL << 32U | 5, 900);
  sketch.begin_thread(1, 2, "far");
  sketch.add({"main", "chase"}, {100});
  sketch.weigh(sketch.stack({"main", "chase"}), kRam, 200, 50);
  sketch.weigh(sketch.stack({"main", "chase"}), kRam, 400, 50);
  return sketch.finish("weights");
}

Report comparison() {
  Sketch sketch({cpu_clock(), cpu_clock(), {.name = "page-faults"}, {.name = "page-faults"}}, kM,
                {.comm = true});
  sketch.begin_row({.comm = Comm("shop")});
  sketch.add({"main", "gone"}, {200 * kM, 0, 5, 0});
  sketch.add({"main", "grew"}, {100 * kM, 400 * kM, 5, 7});
  sketch.add({"main", "shrank"}, {200 * kM, 100 * kM});
  Report report = sketch.finish("old and new");
  report.is_comparison = true;
  return report;
}

Report deep() {
  Sketch sketch({{.name = "cycles"}}, 1);
  sketch.begin_thread(1, 1, "deep");
  std::vector<std::string> names(20'000, "recur");
  names.emplace_back("bottom");
  sketch.add(names, {10});
  return sketch.finish("deep");
}

Report without_samples(std::uint64_t count) {
  Sketch sketch({{.name = "cycles"}}, 1);
  sketch.add_to_no_row({count});
  return sketch.finish("true");
}

// 50,000 stacks of 1 ms each, 31 to 40 deep, in the first 5,000 of 100,000 threads.
Report large() {
  Sketch sketch({cpu_clock(), {.name = "cycles"}, {.name = "instructions"}}, kM);
  std::vector<LocationId> places(20'000);
  for (std::size_t index = 0; index < places.size(); ++index)
    places[index] = sketch.location(fmt::format(
        "shop::detail::Table<std::basic_string<char, std::char_traits<char>, std::allocator<char> "
        ">, {0}ul>::step_{0}(std::vector<int, std::allocator<int> > const&) const",
        index));

  std::seed_seq seed{1};
  std::mt19937 random(seed);
  StackTree& tree = sketch.profile().stacks;
  for (int thread = 0; thread < 100'000; ++thread) {
    sketch.begin_thread(1000, 1000 + thread, fmt::format("pool-{}", thread % 50));
    for (int index = 0; index < (thread < 5'000 ? 10 : 0); ++index) {
      StackId stack = sketch.stack({"main"});
      for (std::size_t depth = 28 + random() % 10, at = 0; depth > 0; --depth) {
        at = (at * 31 + 1 + (random() % 4 == 0 ? 1 + random() % 3 : 0)) % places.size();
        stack = tree.add(stack, places[at]);
      }
      stack = tree.add(stack, places[static_cast<std::size_t>(thread)]);
      stack = tree.add(stack, sketch.location(fmt::format("leaf_{}", index)));
      sketch.add(stack, {kM, 2 * kM, kM + random() % (3 * kM)});
    }
    sketch.add_uncovered({0, static_cast<std::uint64_t>(thread)});
  }
  return sketch.finish("large");
}

void write_pages(const std::string& directory) {
  const auto write = [&](std::string_view name, const Report& report, std::size_t event = 0) {
    std::ofstream file(fmt::format("{}/{}.html", directory, name));
    write_html(report, event, [&](std::string_view text) { file << text; });
  };
  write("shop", shop());
  write("shop-faults", shop(), 3);
  write("hostile", hostile());
  write("huge-counts", huge_counts());
  write("lines-by-cpu", lines_by_cpu());
  write("multiplexed", multiplexed());
  write("weights", weights());
  write("comparison", comparison());
  write("deep", deep());
  write("unsampled", without_samples(7));
  write("uncounted", without_samples(0));
  write("large", large());
}

}  // namespace
}  // namespace perftally::test

int main(int count, char** arguments) {
  if (count != 2) {
    fmt::print(stderr, "usage: make_pages DIRECTORY\n");
    return 2;
  }
  perftally::test::write_pages(arguments[1]);
}
