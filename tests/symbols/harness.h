// Helpers that build small binaries, and feed a Symbolizer the records that the kernel would write.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include "support/process.h"
#include "symbols/symbolizer.h"

namespace perftally::test {

// Fails the test unless the command succeeds. Returns its output.
std::string output_of(Words command);
// Builds a shared library without the C library, unless the flags say otherwise.
std::string build_library(const TempDir& dir, const std::string& name, std::string_view source,
                          const Words& flags = {}, const std::string& compiler = "g++");
// Builds a library with one function, whose address is the same for all names of equal length.
std::string build_named(const TempDir& dir, const std::string& function, const Words& flags = {});
// These two ask binutils.
std::uint64_t address_in(const std::string& file, const std::string& symbol);
std::string build_id_of(const std::string& file);

// Returns the file's code mapping as the kernel would report it, loaded at `base`.
MappingRecord mapping_of(const std::string& file, std::uint64_t base);

inline constexpr std::uint64_t kBase = 0x7f0000000000;
// Above the kernel's limit, so /proc has no such process.
inline constexpr Pid kExitedPid{5'000'000};

inline RawStack user_stack(std::span<const std::uint64_t> frames) {
  return {StackSegment{FrameKind::kUser, frames}};
}
inline RawStack stack_copy(const UserState& state) {
  return {StackSegment{FrameKind::kUser, {}, &state}};
}

class Harness {
 public:
  using Body = decltype(Record::body);

  // Null for a live run.
  explicit Harness(const RecordedMachine* recorded = nullptr,
                   SymbolizeOptions symbolize_options = {});

  // Returns a record with the current time.
  static Record record(Pid pid, Body body, std::optional<Tid> tid = {});
  void feed(const Record& record);
  void feed(Pid pid, Body body, std::optional<Tid> tid = {});

  // Does all of the symbolizer's periodic work, as if its time had come.
  void poll();

  // Samples are kept until names() is called. It returns the frames of each, innermost first,
  // joined by semicolons.
  void sample(Pid pid, const RawStack& stack);
  // In a live run, this polls first.
  void sample(Pid pid, std::uint64_t address);
  // Adds several live samples of one address, between two times in the past.
  void sample_between(Pid pid, std::uint64_t address, std::uint64_t first_ns,
                      std::uint64_t last_ns);
  Words names();
  std::string name_at(Pid pid, std::uint64_t address);

  Words warnings;
  Symbolizer symbolizer;
  // The table from the last call of names().
  LocationTable code;

 private:
  bool is_live_;
  std::vector<std::vector<LocationId>> samples_;
};

class Library {
 public:
  explicit Library(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW), dlclose) {}

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(dlsym(handle_.get(), name));
  }
  std::uint64_t address_of(const char* name) const {
    return reinterpret_cast<std::uint64_t>(dlsym(handle_.get(), name));
  }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

Pid own_pid();
// Draws a number from the property test's generator.
std::uint64_t any_below(std::uint64_t limit);

}  // namespace perftally::test
