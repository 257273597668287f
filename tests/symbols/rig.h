// Builds small binaries, and plays the kernel's part towards a Symbolizer.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include "support/process.h"
#include "symbols/symbolizer.h"

namespace perftally::test {

// Fails the test unless the command succeeds. Returns its output.
std::string output_of(Words command);
// A shared library without the C library, unless the flags say otherwise.
std::string build_library(const TempFolder& folder, const std::string& name,
                          std::string_view source, const Words& flags = {},
                          const std::string& compiler = "g++");
// With one function of that name, at a place that is the same for names of one length.
std::string build_named(const TempFolder& folder, const std::string& function,
                        const Words& flags = {});
// These two ask binutils.
std::uint64_t address_in(const std::string& file, const std::string& symbol);
std::string build_id_of(const std::string& file);

// The code of the file as the kernel would report it, loaded `base` above its own addresses.
MappingRecord mapping_of(const std::string& file, std::uint64_t base);

inline constexpr std::uint64_t kBase = 0x7f0000000000;
// Above the kernel's limit, so /proc has no such process.
inline constexpr Pid kGone{5'000'000};

class Rig {
 public:
  using Body = decltype(Record::body);

  // Null for a live run.
  explicit Rig(const RecordedMachine* recorded = nullptr, Naming naming = {});

  // A record of this moment.
  static Record record(Pid pid, Body body, std::optional<Tid> tid = {});
  void tell(const Record& record);
  void tell(Pid pid, Body body, std::optional<Tid> tid = {});

  // Does all of the symbolizer's periodic work, as if its time had come.
  void poll();

  // Samples are kept until their names are asked for. Each is the labels of its frames, innermost
  // first, with semicolons between them.
  void sample(Pid pid, const RawStack& stack);
  // A live one comes just after a poll.
  void sample(Pid pid, std::uint64_t address);
  // A sum of live samples from that time to that, which have passed.
  void sample_between(Pid pid, std::uint64_t address, std::uint64_t first_ns,
                      std::uint64_t last_ns);
  Words names();
  std::string name_at(Pid pid, std::uint64_t address);

  Words warnings;
  Symbolizer symbolizer;
  // That of the last names.
  Code code;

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
// From a property's generator.
std::uint64_t any_below(std::uint64_t limit);

}  // namespace perftally::test
