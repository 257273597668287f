// One version of a program or shared library. It reads its symbols, DWARF and call frame
// information when they are first needed, or copies them early if the file may disappear.
#pragma once

#include "symbols/elf/plt.h"
#include "symbols/elf/symbol_table.h"
#include "symbols/files/debug_files.h"
#include "symbols/origin.h"

namespace perftally {

class DwarfFile;
struct FrameRule;
class FrameRules;
class SourceLines;

// Opens the file of a Binary. Live runs and recordings find files in different ways.
class BinarySource {
 public:
  BinarySource() = default;
  BinarySource(const BinarySource&) = delete;
  BinarySource& operator=(const BinarySource&) = delete;
  virtual ~BinarySource() = default;

  // Returns nothing unless the file is certainly the version that was mapped.
  virtual std::optional<ElfFile> open() = 0;
  // The build id that the file should have, if it is known without opening the file.
  virtual std::string expected_id() const { return {}; }
  // Distinguishes files with the same path that have no build id.
  virtual std::string version() const { return {}; }
  // See DebugSearch::root.
  virtual int root() const { return DebugSearch::kOurRoot; }
};

class Binary : public Origin {
 public:
  // Without an opener it has no symbols. The options and the budgets must outlive it.
  Binary(std::string path, const Naming& naming, MemoryBudgets& budgets,
         std::shared_ptr<BinarySource> source = {});
  ~Binary() override;

  void set_source(std::shared_ptr<BinarySource> source);

  struct CopyOptions {
    bool with_frame_rules = false;
    // The file cannot be opened by its path later, so the copy may use the whole budget.
    bool is_last_chance = false;
    std::uint64_t max_bytes = UINT64_MAX;
  };
  // Reads now everything that symbolization will need from the file, and from debug files that may
  // disappear with it. Returns false if that is too much, so that the file is still needed.
  bool copy_tables(const CopyOptions& options);
  // From now on, reads only the symbols that each batch of addresses needs, and keeps none, unless
  // batches come often.
  void prefer_excerpts() { prefers_excerpts_ = true; }

  // See CfiTable::at().
  const FrameRule* frame_rule(std::uint64_t offset);
  std::vector<Location> name(std::span<const std::uint64_t> offsets, CodeDraft& draft) override;

 private:
  std::optional<ElfFile> open();
  void learn_facts(const ElfFile& file);
  std::optional<ElfFile> open_debug_file(const std::function<bool(const ElfFile&)>& is_wanted,
                                         bool is_nearby_only = false);
  std::unique_ptr<DwarfFile> read_dwarf(const std::string& section, bool is_nearby_only = false);
  void read_frame_rules();
  std::uint64_t bytes_to_copy(const ElfFile& file, bool with_frame_rules) const;
  bool read_symbols(ElfFile& file);
  void keep_stubs(const ElfFile& file);
  void complete_symbols();
  void drop_tables();
  bool is_named_often();
  std::optional<SymbolTable> read_excerpt(std::span<const std::uint64_t> offsets);
  const Stub* stub_at(std::uint64_t address);
  std::string name_at(std::uint64_t address, SymbolTable& symbols);
  void add_source(std::uint64_t address, Location& location, Code& code);
  ModuleId add_module(CodeDraft& draft) const;

  std::string path_;
  const Naming& naming_;
  MemoryBudgets& budgets_;
  Reservation own_memory_;
  Reservation table_memory_;
  std::shared_ptr<BinarySource> source_;
  std::optional<ElfFacts> facts_;
  std::optional<SymbolTable> symbols_;
  bool has_all_symbols_ = false;
  // If true, the file may be gone, so the tables must not be dropped.
  bool is_copied_ = false;
  MemoryBudget* lacked_room_in_ = nullptr;
  bool prefers_excerpts_ = false;
  std::uint64_t namings_ = 0;
  std::uint64_t first_named_ns_ = 0;
  std::optional<RangeMap<Stub>> stubs_;
  // These two hold copied DWARF that has not been needed yet.
  std::unique_ptr<DwarfFile> debug_info_;
  std::unique_ptr<DwarfFile> debug_frames_;
  std::unique_ptr<SourceLines> lines_;
  std::unique_ptr<FrameRules> frame_rules_;
};

}  // namespace perftally
