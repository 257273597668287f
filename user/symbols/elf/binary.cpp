#include "symbols/elf/binary.h"

#include "base/clock.h"
#include "symbols/elf/demangle.h"
#include "symbols/elf/elf_limits.h"
#include "symbols/elf/source_lines.h"
#include "symbols/unwind/frame_rules.h"

namespace perftally {
namespace {

// The estimated memory of a Binary, its opener and its entry in the list of files.
constexpr std::uint64_t kBinaryBytes = 1536;
constexpr std::uint64_t kCopiesOfPath = 3;

std::uint64_t size_of_eh_frames(const ElfFile& file) {
  const ElfFile::Section* frames = file.section(".eh_frame");
  return frames == nullptr ? 0 : std::min(frames->header.sh_size, file.size());
}

// A caller is looked up at the byte before its return address. But a signal handler returns to the
// first byte of the sigreturn trampoline, which has made no call, so that byte has no symbol.
std::string signal_return_after(SymbolTable& symbols, std::uint64_t address) {
  std::string name = symbols.name_at(address + 1);
  return name == "__restore_rt" || name == "__kernel_rt_sigreturn" ? name : "";
}

bool has_local_symbols(const ElfFile& file) {
  return file.section_of_type(SHT_SYMTAB) != nullptr;
}

}  // namespace

Binary::Binary(std::string path, const Naming& naming, MemoryBudgets& budgets,
               std::shared_ptr<BinarySource> source)
    : path_(std::move(path)),
      naming_(naming),
      budgets_(budgets),
      own_memory_(budgets.files, kBinaryBytes + kCopiesOfPath * path_.size()),
      table_memory_(budgets.tables),
      source_(std::move(source)) {}

Binary::~Binary() = default;

void Binary::set_source(std::shared_ptr<BinarySource> source) {
  source_ = std::move(source);
  frame_rules_.reset();
}

std::optional<ElfFile> Binary::open() {
  std::optional<ElfFile> file = source_ ? source_->open() : std::nullopt;
  if (file) learn_facts(*file);
  return file;
}

void Binary::learn_facts(const ElfFile& file) {
  if (facts_) return;
  facts_ = file.facts();
  table_memory_.add((facts_->segments.capacity() + facts_->stubs.capacity()) *
                        sizeof(ElfFacts::Segment) +
                    facts_->debug_name.size());
}

std::optional<ElfFile> Binary::open_debug_file(const std::function<bool(const ElfFile&)>& is_wanted,
                                               bool is_nearby_only) {
  if (!facts_) return std::nullopt;
  return find_debug_file(path_, *facts_, {naming_.debug_folders, source_->root(), is_nearby_only},
                         is_wanted);
}

std::unique_ptr<DwarfFile> Binary::read_dwarf(const std::string& section, bool is_nearby_only) {
  const auto has_it = [&](const ElfFile& file) { return DwarfFile::has_section(file, section); };
  std::optional<ElfFile> file = open();
  if (!file || !has_it(*file)) file = open_debug_file(has_it, is_nearby_only);
  if (!file) return nullptr;
  const std::uint64_t bytes = cost_of_dwarf(*file).bytes();
  auto dwarf = DwarfFile::read(std::move(*file), {naming_.debug_folders, source_->root()});
  if (dwarf) table_memory_.add(bytes);
  return dwarf;
}

void Binary::read_frame_rules() {
  std::optional<ElfFile> file = open();
  if (file) table_memory_.add(size_of_eh_frames(*file));
  frame_rules_ = std::make_unique<FrameRules>(std::move(file), [this] {
    return debug_frames_ ? std::move(debug_frames_) : read_dwarf("frame");
  });
}

const FrameRule* Binary::frame_rule(std::uint64_t offset) {
  if (!frame_rules_) read_frame_rules();
  const auto address = facts_ ? facts_->address_of(offset) : std::nullopt;
  return address ? frame_rules_->at(*address) : nullptr;
}

// Returns false and changes nothing if the table is too large, or the file changed while it was
// read.
bool Binary::read_symbols(ElfFile& file) {
  if (!budgets_.one_file.has_room(SymbolTable::bytes_to_read(file))) return false;
  SymbolTable symbols(file);
  if (!file.finish_reading()) return false;
  table_memory_.add(symbols.bytes());
  symbols_ = std::move(symbols);
  return true;
}

void Binary::keep_stubs(const ElfFile& file) {
  stubs_ =
      budgets_.one_file.has_room(bytes_to_read_stubs(file)) ? read_stubs(file) : RangeMap<Stub>();
  table_memory_.add(bytes_of(*stubs_));
}

std::uint64_t Binary::bytes_to_copy(const ElfFile& file, bool with_frame_rules) const {
  std::uint64_t bytes =
      (symbols_ ? 0 : SymbolTable::bytes_to_read(file)) + (stubs_ ? 0 : bytes_to_read_stubs(file));
  if ((naming_.inlines || naming_.lines) && !lines_) bytes += cost_of_dwarf(file).bytes();
  if (!with_frame_rules || frame_rules_) return bytes;
  return bytes + size_of_eh_frames(file) +
         (DwarfFile::has_section(file, "frame") ? cost_of_dwarf(file).bytes() : 0);
}

bool Binary::copy_tables(const CopyOptions& options) {
  MemoryBudget& tables = budgets_.tables;
  std::optional<ElfFile> file = source_->open();
  if (!file) return true;
  const std::uint64_t bytes = bytes_to_copy(*file, options.with_frame_rules);
  if (bytes > options.max_bytes) return false;
  const bool is_too_large = !budgets_.one_file.has_room(bytes);
  // Leave a quarter of the budget for the files that cannot be read later.
  if (is_too_large || !tables.has_room(options.is_last_chance ? 0 : bytes + tables.limit() / 4)) {
    if (options.is_last_chance) lacked_room_in_ = is_too_large ? &budgets_.one_file : &tables;
    tables.note_demand(bytes);
    return false;
  }

  learn_facts(*file);
  if (!stubs_) keep_stubs(*file);
  if (!(symbols_ ? file->finish_reading() : read_symbols(*file))) {
    if (!symbols_) drop_tables();
    return true;
  }
  file.reset();
  is_copied_ = true;
  if (!symbols_->is_full() && !has_all_symbols_)
    if (auto debug = open_debug_file(has_local_symbols, true)) read_symbols(*debug);
  if ((naming_.inlines || naming_.lines) && !lines_) debug_info_ = read_dwarf("info", true);
  if (!options.with_frame_rules) return true;
  if (!frame_rules_) read_frame_rules();
  debug_frames_ = read_dwarf("frame", true);
  return true;
}

void Binary::complete_symbols() {
  if (!symbols_)
    if (std::optional<ElfFile> file = open()) read_symbols(*file);
  if (has_all_symbols_ || !symbols_) return;
  if ((naming_.inlines || naming_.lines) && !lines_)
    if (auto dwarf = debug_info_ ? std::move(debug_info_) : read_dwarf("info"))
      lines_ = std::make_unique<SourceLines>(std::move(dwarf));
  std::optional<ElfFile> debug =
      symbols_->is_full() ? std::nullopt : open_debug_file(has_local_symbols);
  has_all_symbols_ = !debug || read_symbols(*debug);
}

void Binary::drop_tables() {
  facts_.reset();
  symbols_.reset();
  has_all_symbols_ = false;
  stubs_.reset();
  lines_.reset();
  frame_rules_.reset();
  table_memory_.clear();
}

// A partial table takes little memory, but each one costs a pass over the file's whole table.
bool Binary::is_named_often() {
  constexpr std::uint64_t kFewTimes = 4;
  if (namings_++ == 0) first_named_ns_ = now_ns();
  return has_all_symbols_ || namings_ > kFewTimes + (now_ns() - first_named_ns_) / kNsPerSecond;
}

// Returns nothing if the copied symbols are just as good, or the file cannot be read.
std::optional<SymbolTable> Binary::read_excerpt(std::span<const std::uint64_t> offsets) {
  std::optional<ElfFile> file = symbols_ ? std::nullopt : open();
  if (symbols_ ? symbols_->is_full() : !file) return std::nullopt;

  std::vector<std::uint64_t> wanted;
  for (const std::uint64_t offset : offsets) {
    const auto address = facts_->address_of(offset);
    if (address) wanted.insert(wanted.end(), {*address, *address + 1});
    if (const Stub* stub = address ? stub_at(*address) : nullptr) wanted.push_back(stub->resolver);
  }
  std::sort(wanted.begin(), wanted.end());

  std::optional<ElfFile> debug =
      file && has_local_symbols(*file) ? std::nullopt : open_debug_file(has_local_symbols);
  for (std::optional<ElfFile>* source : {&debug, &file}) {
    if (!*source) continue;
    auto excerpt = SymbolTable::excerpt(**source, wanted, budgets_.one_file.limit());
    if (!excerpt) budgets_.one_file.refuse();
    if (excerpt && (*source)->finish_reading()) return excerpt;
  }
  return std::nullopt;
}

const Stub* Binary::stub_at(std::uint64_t address) {
  const auto holds_it = [address](const auto& part) { return address - part.address < part.size; };
  if (std::none_of(facts_->stubs.begin(), facts_->stubs.end(), holds_it)) return nullptr;
  if (!stubs_) {
    std::optional<ElfFile> file = open();
    if (file) keep_stubs(*file);
    if (!file || !file->finish_reading()) stubs_.emplace();
  }
  return stubs_->find(address);
}

std::string Binary::name_at(std::uint64_t address, SymbolTable& symbols) {
  std::string name;
  if (const Stub* stub = stub_at(address))
    name = stub->resolver != 0 ? symbols.name_at(stub->resolver) : demangle(stub->symbol);
  if (!name.empty()) return name + "@plt";
  name = symbols.name_at(address);
  return name.empty() ? signal_return_after(symbols, address) : name;
}

void Binary::add_source(std::uint64_t address, Location& location, Code& code) {
  const FunctionId real = location.frames.front().function;
  location.frames.clear();
  for (SourceFrame& found : lines_->frames_at(address)) {
    const bool is_inlined = !found.function.empty();
    if (is_inlined && !naming_.inlines) continue;
    Frame& frame = location.frames.emplace_back(Frame{real});
    if (is_inlined)
      frame.function = code.add_function({std::move(found.function), location.module});
    if (!naming_.lines) continue;
    frame.source = code.add_source(found.file);
    frame.line = found.line;
  }
}

ModuleId Binary::add_module(CodeDraft& draft) const {
  Module module{.path = path_};
  if (!source_) return draft.shared_module(module);
  module.build_id = facts_ ? facts_->build_id : source_->expected_id();
  return draft.shared_module(module, module.build_id.empty() ? source_->version() : "");
}

std::vector<Location> Binary::name(std::span<const std::uint64_t> offsets, CodeDraft& draft) {
  std::optional<SymbolTable> excerpt;
  if (!prefers_excerpts_ || naming_.inlines || naming_.lines ||
      (is_named_often() && budgets_.tables.has_room(budgets_.tables.limit() / 4)))
    complete_symbols();
  if (!has_all_symbols_) excerpt = read_excerpt(offsets);
  std::optional<SymbolTable>& symbols = excerpt ? excerpt : symbols_;
  if (!symbols && lacked_room_in_ != nullptr)
    lacked_room_in_->refuse();
  else if (!symbols && path_.starts_with('/'))
    draft.missing_files[path_] += offsets.size();
  const ModuleId module = add_module(draft);
  std::vector<Location> locations;
  for (const std::uint64_t offset : offsets) {
    const auto address = symbols ? facts_->address_of(offset) : std::nullopt;
    locations.push_back(draft.location(module, offset, address ? name_at(*address, *symbols) : ""));
    if (address && lines_) add_source(*address, locations.back(), draft.code);
  }
  // Drop tables that can be read again when over budget. One large file alone may exceed the limit.
  const MemoryBudget& tables = budgets_.tables;
  if (!is_copied_ && tables.used() - table_memory_.bytes() > tables.limit()) drop_tables();
  return locations;
}

}  // namespace perftally
