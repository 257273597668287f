#include "symbols/binary.h"

#include "base/clock.h"
#include "symbols/demangle.h"
#include "symbols/frame_rules.h"
#include "symbols/source_lines.h"

namespace perftally {
namespace {

// A caller is looked up by the byte before its return address. A signal handler returns to the
// first byte of this code, which has made no call.
std::string signal_return_after(SymbolTable& symbols, std::uint64_t address) {
  std::string name = symbols.name_at(address + 1);
  return name == "__restore_rt" || name == "__kernel_rt_sigreturn" ? name : "";
}

bool has_local_symbols(const ElfFile& file) {
  return file.section_of_type(SHT_SYMTAB) != nullptr;
}

}  // namespace

Binary::Binary(std::string path, const Naming& naming, std::shared_ptr<BinarySource> source)
    : path_(std::move(path)), naming_(naming), source_(std::move(source)) {}

Binary::~Binary() = default;

void Binary::set_source(std::shared_ptr<BinarySource> source) {
  source_ = std::move(source);
  frame_rules_.reset();
}

std::optional<ElfFile> Binary::open() {
  std::optional<ElfFile> file = source_ ? source_->open() : std::nullopt;
  if (file && !facts_) facts_ = file->facts();
  return file;
}

std::optional<ElfFile> Binary::open_debug_file(
    const std::function<bool(const ElfFile&)>& is_wanted) {
  if (!facts_) return std::nullopt;
  return find_debug_file(path_, *facts_, {naming_.debug_folders, source_->root()}, is_wanted);
}

std::unique_ptr<DwarfFile> Binary::read_dwarf(const std::string& section) {
  const auto has_it = [&](const ElfFile& file) { return DwarfFile::has_section(file, section); };
  std::optional<ElfFile> file = open();
  if (!file || !has_it(*file)) file = open_debug_file(has_it);
  if (!file) return nullptr;
  return DwarfFile::read(std::move(*file), {naming_.debug_folders, source_->root()});
}

const FrameRule* Binary::frame_rule(std::uint64_t offset) {
  if (!frame_rules_)
    frame_rules_ = std::make_unique<FrameRules>(open(), [this] { return read_dwarf("frame"); });
  const auto address = facts_ ? facts_->address_of(offset) : std::nullopt;
  return address ? frame_rules_->at(*address) : nullptr;
}

void Binary::copy_symbols() {
  std::optional<ElfFile> file = open();
  if (!file) return;
  symbols_.emplace(*file);
  if (file->finish_reading()) return;
  symbols_.reset();
  facts_.reset();
}

void Binary::complete_symbols() {
  if (!symbols_) copy_symbols();
  if (has_all_symbols_ || !symbols_) return;
  has_all_symbols_ = true;
  if (naming_.inlines || naming_.lines)
    if (auto dwarf = read_dwarf("info")) lines_ = std::make_unique<SourceLines>(std::move(dwarf));
  if (symbols_->is_full()) return;
  std::optional<ElfFile> debug = open_debug_file(has_local_symbols);
  if (!debug) return;
  SymbolTable full(*debug);
  if (debug->finish_reading()) symbols_ = std::move(full);
}

// An excerpt takes little memory, but a pass over the file's table each time.
bool Binary::is_named_often() {
  constexpr std::uint64_t kFewTimes = 4;
  if (namings_++ == 0) first_named_ns_ = now_ns();
  return has_all_symbols_ || namings_ > kFewTimes + (now_ns() - first_named_ns_) / kNsPerSecond;
}

// Empty if the copy of the symbols is as good, or the file cannot be read.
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
    SymbolTable excerpt(**source, wanted);
    if ((*source)->finish_reading()) return excerpt;
  }
  return std::nullopt;
}

const Stub* Binary::stub_at(std::uint64_t address) {
  const auto holds_it = [address](const auto& part) { return address - part.address < part.size; };
  if (std::none_of(facts_->stubs.begin(), facts_->stubs.end(), holds_it)) return nullptr;
  if (!stubs_) {
    std::optional<ElfFile> file = open();
    if (file) stubs_ = read_stubs(*file);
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
  if (!prefers_excerpts_ || is_named_often() || naming_.inlines || naming_.lines)
    complete_symbols();
  else
    excerpt = read_excerpt(offsets);
  std::optional<SymbolTable>& symbols = excerpt ? excerpt : symbols_;
  if (!symbols && path_.starts_with('/')) draft.missing_files[path_] += offsets.size();
  const ModuleId module = add_module(draft);
  std::vector<Location> locations;
  for (const std::uint64_t offset : offsets) {
    const auto address = symbols ? facts_->address_of(offset) : std::nullopt;
    locations.push_back(draft.location(module, offset, address ? name_at(*address, *symbols) : ""));
    if (address && lines_) add_source(*address, locations.back(), draft.code);
  }
  return locations;
}

}  // namespace perftally
