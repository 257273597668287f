// The code that samples fell in: its binaries, the places in them, and their names.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/ids.h"
#include "base/pair_hash.h"

namespace perftally {

// Each is an index into one table of a Code, from 0.
enum class ModuleId : std::uint32_t {};
enum class FunctionId : std::uint32_t {};
enum class LocationId : std::uint32_t {};
enum class SourceId : std::uint32_t {};

inline constexpr SourceId kNoSource{0};

struct Module {
  // The numbers are saved in profiles.
  enum class Kind : std::uint8_t { kFile = 0, kKernel = 1, kJit = 2, kUnknown = 3 };

  Kind kind = Kind::kFile;
  // As its process saw it, or a name such as [kernel], [ext4], [vdso], [jit] and [unknown].
  std::string path;
  // In hexadecimal, or empty.
  std::string build_id;

  // The path without its folders.
  std::string_view name() const;
};

struct Function {
  // Demangled. Without a symbol it is a stand-in, such as libc.so.6+0x2724a.
  std::string name;
  ModuleId module{};
  bool has_symbol = true;
};

struct Frame {
  FunctionId function{};
  SourceId source = kNoSource;
  // 0 if it is not known.
  std::uint32_t line = 0;
};

struct Location {
  ModuleId module{};
  // In the module's file. A caller's is that of the last byte of its call.
  std::uint64_t offset = 0;
  // The innermost inlined function first, and the real one last. Never empty in a profile.
  std::vector<Frame> frames;
};

// How much a location is told by.
struct Naming {
  // A frame for each inlined function.
  bool inlines = false;
  // Each frame's source file and line.
  bool lines = false;
  // Folders with debug files, to search before /usr/lib/debug.
  std::vector<std::string> debug_folders;
  // The memory that names may take, whatever the sampled processes do. 0 sets no limit.
  std::uint64_t max_bytes = 0;
};

// The add functions return the id of an equal entry, if there is one.
class Code {
 public:
  Code() { add_source({}); }
  // A copy's indexes would point into the original.
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  Code(Code&&) = default;
  Code& operator=(Code&&) = default;
  ~Code() = default;

  Code copy() const;

  // Always makes a new one: two processes' JIT code has one name.
  ModuleId add_module(Module module);
  // Equal if name and module are.
  FunctionId add_function(Function function);
  SourceId add_source(std::string_view path);
  // A new one has no frames yet.
  LocationId add_location(ModuleId module, std::uint64_t offset);
  // Always makes a new one, for readers of profiles whose locations have no offsets.
  LocationId add_named_location(Location location);
  void set_frames(LocationId id, std::vector<Frame> frames) {
    locations_[raw(id)].frames = std::move(frames);
  }
  // The function that stands for an address without a symbol.
  FunctionId add_nameless(ModuleId module, std::uint64_t offset);

  Module& operator[](ModuleId id) { return modules_[raw(id)]; }
  const Module& operator[](ModuleId id) const { return modules_[raw(id)]; }
  const Function& operator[](FunctionId id) const { return functions_[raw(id)]; }
  const Location& operator[](LocationId id) const { return locations_[raw(id)]; }
  const std::string& operator[](SourceId id) const { return sources_[raw(id)]; }

  const std::vector<Module>& modules() const { return modules_; }
  const std::deque<Function>& functions() const { return functions_; }
  const std::vector<Location>& locations() const { return locations_; }

  // The function's name, and after it " (file.cpp:12)" if the frame has a line.
  std::string label_of(const Frame& frame) const;

 private:
  std::vector<Module> modules_;
  // The keys of the indexes below point into these two.
  std::deque<Function> functions_;
  std::deque<std::string> sources_;
  std::vector<Location> locations_;
  std::unordered_map<std::pair<ModuleId, std::string_view>, FunctionId, PairHash> function_ids_;
  std::unordered_map<std::string_view, SourceId> source_ids_;
  std::unordered_map<std::pair<ModuleId, std::uint64_t>, LocationId, PairHash> location_ids_;
};

}  // namespace perftally
