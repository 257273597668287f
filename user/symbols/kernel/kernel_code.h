// Names addresses in the kernel and its modules, without giving away where those are loaded.
#pragma once

#include <optional>

#include "symbols/kernel/kallsyms.h"
#include "symbols/origin.h"
#include "symbols/range_map.h"
#include "symbols/symbolizer.h"

namespace perftally {

// For a process that takes many profiles. Reads the running kernel's symbols now, and has all later
// sessions share them until its modules change.
void keep_kernel_symbols();

class KernelCode : public Origin {
 public:
  // /proc and /sys are looked for under `root`. The options and messages must outlive it.
  KernelCode(const Symbolizer::Options& options, const Messages& messages, std::string root = {});

  // Takes a recording's mapping of the kernel, of a module or of a generated function.
  void add(const MappingRecord& mapping);
  // The generated function that is at the address now, or else this.
  Origin& origin_of(std::uint64_t address);
  // Whether the recording was made with the kernel that is running.
  bool is_running();

  std::vector<Location> name(std::span<const std::uint64_t> addresses, CodeDraft& draft) override;

 private:
  struct KernelModule {
    // In brackets.
    std::string name;
    std::uint64_t start = 0;
    // The rest is from a recording.
    std::string path;
    std::string build_id;
  };

  Kallsyms& running_symbols();
  std::string recorded_id(const std::string& own, const std::string& path) const;
  void choose_symbols();
  void choose_recorded_symbols();
  void open_running_symbols();
  void read_modules();
  Location in_module(const KernelModule& module, std::uint64_t address, CodeDraft& draft);

  const Symbolizer::Options& options_;
  const Messages& messages_;
  std::string root_;
  // A recording gives the address that one symbol had.
  std::string mark_;
  std::uint64_t mark_address_ = 0;
  std::string build_id_;

  std::shared_ptr<Kallsyms> running_;
  std::optional<Kallsyms> cached_;
  bool has_chosen_ = false;
  // One of those two, or null.
  Kallsyms* symbols_ = nullptr;
  // From a sample's address to that in the symbols.
  std::uint64_t shift_ = 0;
  RangeMap<KernelModule> modules_;
  RangeMap<std::shared_ptr<Origin>> generated_;
  // Where the running kernel has each module.
  std::map<std::string, std::uint64_t> loaded_;
  std::map<std::string, std::string> loaded_ids_;
};

}  // namespace perftally
