// One version of a program or library, whose tables are read when they are first needed.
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

// Where the bytes of a Binary are.
class BinarySource {
 public:
  BinarySource() = default;
  BinarySource(const BinarySource&) = delete;
  BinarySource& operator=(const BinarySource&) = delete;
  virtual ~BinarySource() = default;

  // Empty unless it is surely the version that was mapped.
  virtual std::optional<ElfFile> open() = 0;
  // The build id that it should have, if that is known without the file.
  virtual std::string expected_id() const { return {}; }
  // Tells it from other files of the same path, where there is no build id.
  virtual std::string version() const { return {}; }
  // As DebugSearch::root.
  virtual int root() const { return DebugSearch::kOurRoot; }
};

class Binary : public Origin {
 public:
  // Without a source it has no names. `naming` and `budgets` must outlive it.
  Binary(std::string path, const Naming& naming, MemoryBudgets& budgets,
         std::shared_ptr<BinarySource> source = {});
  ~Binary() override;

  void set_source(std::shared_ptr<BinarySource> source);

  struct CopyOptions {
    bool with_frame_rules = false;
    // The path will not lead to the file later, so the copy may take all of the budget.
    bool is_last_chance = false;
    std::uint64_t max_bytes = UINT64_MAX;
  };
  // Reads now all that names will need of the file, and of debug files that may go with it. False
  // if that is too much, and the file is still needed.
  bool copy_tables(const CopyOptions& options);
  // Has name() read only the symbols that it needs, and keep none, unless it is called often.
  void prefer_excerpts() { prefers_excerpts_ = true; }

  // As FrameRules::at.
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
  // If so, the tables may be all that is left of the file.
  bool is_copied_ = false;
  MemoryBudget* lacked_room_in_ = nullptr;
  bool prefers_excerpts_ = false;
  std::uint64_t namings_ = 0;
  std::uint64_t first_named_ns_ = 0;
  std::optional<RangeMap<Stub>> stubs_;
  // These two are copies that have not been needed yet.
  std::unique_ptr<DwarfFile> debug_info_;
  std::unique_ptr<DwarfFile> debug_frames_;
  std::unique_ptr<SourceLines> lines_;
  std::unique_ptr<FrameRules> frame_rules_;
};

}  // namespace perftally
