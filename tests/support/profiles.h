// Profiles of the programs in workloads/calls and workloads/twin, as rows and as folded stacks.
#pragma once

#include "support/product.h"

namespace perftally::test {

// The path of a program or library that workloads/CMakeLists.txt builds.
std::string profiled(const std::string& name);
Words calls(const Words& arguments);
// `record` with a sample at each page fault, so that a function's count is known exactly.
Words each_fault(const std::string& engine, const Words& more = {});
// `perf record`, without the work that has no bearing on samples. The command follows.
Words perf_recording(const std::string& path, const Words& options);

// Whether these are the faults of a function that touches `pages`. The first use of its own code
// and stack adds a few, in each of `runs`.
testing::AssertionResult are_faults_of(std::int64_t count, std::int64_t pages, int runs = 1);

// Sums over the rows of a function, whatever their other keys are.
std::int64_t self_of(const std::vector<RowJson>& rows, const std::string& function);
std::int64_t total_of(const std::vector<RowJson>& rows, const std::string& function);
std::int64_t sum_in(const std::vector<RowJson>& rows, const std::string& dso);
// Throws unless the function has exactly one row.
RowJson row_of_function(const std::vector<RowJson>& rows, const std::string& function);
// Not a stand-in such as libc.so.6+0x2724a or [kernel].
bool is_named(const RowJson& row);

struct Folded {
  Outcome outcome;
  // The thread's name comes first in each.
  std::map<Words, std::int64_t> stacks;

  std::int64_t sum() const;
  // Of the stacks that hold these frames next to each other, outermost first.
  std::int64_t through(const Words& frames) const;
  // The same, with any frames between them.
  std::int64_t in_order(const Words& frames) const;
  // Of those that end with them.
  std::int64_t ending(const Words& frames) const;
};

// Throws if a line is not a stack and a count.
Folded parse_folded(const std::string& text);
// `options` begin with `record` or `report`. Throws unless the run succeeded.
Folded fold(const Words& options, const Words& command = {});

// Field case 27: two libraries take turns at one address. `thread` is "same" or "other".
void expect_each_library_in_its_time(const std::string& engine, const std::string& thread,
                                     int rounds);

// The `user` engine has its stacks from the kernel's unwinder.
void expect_the_kernels_frames(const std::string& engine);

// Removes the JIT map that a program's output names in a line "map PATH".
void remove_jit_map(const std::string& output);
// The lines of `text` that hold `part`.
Words lines_with(const std::string& text, const std::string& part);

}  // namespace perftally::test
