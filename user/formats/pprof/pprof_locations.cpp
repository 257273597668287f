#include "formats/pprof/pprof_locations.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/profile/stack_lines.h"

namespace perftally::pprof {
namespace {

constexpr std::string_view kUnknownPath = "[unknown]";

template <class Entry>
std::size_t index_of(const std::vector<Entry>& table, std::uint64_t id, std::string_view noun) {
  if (id - 1 < table.size() && table[id - 1].id == id) return id - 1;
  const auto found = std::ranges::lower_bound(table, id, {}, &Entry::id);
  if (found == table.end() || found->id != id)
    throw_damaged(fmt::format("it lacks {} {}", noun, id));
  return static_cast<std::size_t>(found - table.begin());
}

Module::Kind guess_kind(std::string_view path) {
  if (path == kUnknownPath) return Module::Kind::kUnknown;
  if (path == "[jit]" || path == "[heap]" || path.starts_with("[anon") || path == "//anon")
    return Module::Kind::kJit;
  const bool is_kernel = path.starts_with('[') && path != "[vdso]" && path != "[vsyscall]";
  return is_kernel ? Module::Kind::kKernel : Module::Kind::kFile;
}

// Whether LocationTable::add_unsymbolized() made the name, in a profile from which another tool has
// since dropped our extension.
bool is_placeholder_name(std::string_view name, const Module& module) {
  if (!name.starts_with(module.name())) return false;
  name.remove_prefix(module.name().size());
  return module.kind == Module::Kind::kFile ? name.starts_with("+0x") : name.empty();
}

}  // namespace

LocationReader::LocationReader(Message& message, bool keep_lines, Profile& profile)
    : message_(message), keep_lines_(keep_lines), profile_(profile) {
  for (const MappingEntry& mapping : message.mappings) add_module(mapping);
  if (message.has_extension())
    for (const FunctionEntry& function : message.functions)
      if (function.mapping != 0) frame_of(function, module_of(function.mapping));
  for (const LocationEntry& entry : message.locations)
    locations_.push_back(is_unattributed(entry) ? ResolvedLocation() : add_location(entry));
}

void LocationReader::add_module(const MappingEntry& mapping) {
  std::string_view path = message_.take(mapping.path);
  const std::string_view build_id = message_.take(mapping.build_id);
  const auto add = [&](Module::Kind kind) {
    return profile_.code.add_module({kind, std::string(path), std::string(build_id)});
  };
  if (message_.has_extension()) {
    if (mapping.kind > raw(Module::Kind::kUnknown)) throw_damaged("a mapping's kind is unknown");
    return modules_.push_back(add(static_cast<Module::Kind>(mapping.kind)));
  }
  if (path.empty()) return modules_.push_back(module_of(0));
  // Other tools write a mapping for each segment of a file, and for each process.
  const auto [found, is_new] = files_.try_emplace({path, build_id});
  if (is_new) found->second = add(guess_kind(path));
  modules_.push_back(found->second);
}

ModuleId LocationReader::module_of(std::uint64_t mapping) {
  if (mapping != 0) return modules_[index_of(message_.mappings, mapping, "mapping")];
  if (!unknown_)
    unknown_ = profile_.code.add_module({Module::Kind::kUnknown, std::string(kUnknownPath)});
  return *unknown_;
}

Frame LocationReader::frame_of(const FunctionEntry& function, ModuleId module) {
  if (function.mapping != 0) module = module_of(function.mapping);
  const auto [found, is_new] = frames_.try_emplace({function.id, module});
  if (!is_new) return found->second;
  LocationTable& code = profile_.code;
  const std::string_view name =
      message_.take(function.name != 0 ? function.name : function.system_name);
  const bool has_symbol = message_.has_extension() ? function.lacks_symbol == 0
                                                   : !is_placeholder_name(name, code[module]);
  found->second.function = code.add_function({std::string(name), module, has_symbol});
  if (keep_lines_) found->second.source = code.add_source(message_.take(function.source));
  return found->second;
}

// In our own files a real function of that name has a mapping.
bool LocationReader::is_unattributed(const LocationEntry& entry) const {
  if (entry.lines.size() != 1 || entry.lines.front().function == 0) return false;
  if (message_.has_extension() && entry.mapping != 0) return false;
  const std::size_t index = index_of(message_.functions, entry.lines.front().function, "function");
  return message_.peek(message_.functions[index].name) == kUnattributedFrame;
}

LocationReader::ResolvedLocation LocationReader::add_location(const LocationEntry& entry) {
  LocationTable& code = profile_.code;
  Location location{.module = module_of(entry.mapping), .offset = entry.address};
  if (entry.mapping != 0) {
    const MappingEntry& mapping =
        message_.mappings[index_of(message_.mappings, entry.mapping, "mapping")];
    location.offset += mapping.file_offset - mapping.start;
  }
  for (const LineEntry& line : entry.lines) {
    if (line.function == 0) continue;
    const FunctionEntry& function =
        message_.functions[index_of(message_.functions, line.function, "function")];
    if (!message_.has_extension() && function.name == 0 && function.system_name == 0) continue;
    Frame& frame = location.frames.emplace_back(frame_of(function, location.module));
    if (keep_lines_ && line.line <= UINT32_MAX) frame.line = static_cast<std::uint32_t>(line.line);
  }
  if (location.frames.empty()) {
    kMaxNameBytes.check(message_.taken_bytes += code[location.module].path.size());
    location.frames.push_back({code.add_unsymbolized(location.module, location.offset)});
  }
  std::uint64_t name_bytes = 0;
  for (const Frame& frame : location.frames)
    name_bytes += code[frame.function].name.size() + code[frame.source].size();
  return {code.append_location(std::move(location)), name_bytes};
}

StackId LocationReader::stack_of(const Sample& sample) {
  StackId stack = kEmptyStack;
  std::uint64_t frames = 0;
  std::uint64_t name_bytes = 0;
  for (std::size_t at = sample.locations.size(); at-- > 0;) {
    const ResolvedLocation& resolved =
        locations_[index_of(message_.locations, sample.locations[at], "location")];
    if (!resolved.id) return kEmptyStack;
    frames += profile_.code[*resolved.id].frames.size();
    name_bytes += resolved.name_bytes;
    stack = profile_.stacks.add(stack, *resolved.id);
  }
  kMaxStackFrames.check(frames);
  kMaxStackBytes.check(name_bytes);
  kMaxStackNodes.check(profile_.stacks.size());
  return stack;
}

}  // namespace perftally::pprof
