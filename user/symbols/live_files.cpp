#include "symbols/live_files.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include "symbols/file_search.h"
#include "symbols/mappings.h"

namespace perftally {
namespace {

constexpr std::uint64_t kLargestCopiedTable = 2 << 20;
constexpr std::uint64_t kMostCopiedBytes = 64 << 20;
constexpr std::size_t kFewestEntriesToSweep = 256;
constexpr std::int64_t kDescriptorsForSearch = 8;

class OwnVdso : public BinarySource {
 public:
  std::optional<ElfFile> open() override { return ElfFile::own_vdso(); }
};

std::optional<ElfFile> open_duplicate(const Fd& fd) {
  if (!fd) return std::nullopt;
  return ElfFile::open(
      checked_fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0), "cannot read a mapped file"));
}

}  // namespace

// What is left to spend.
struct LiveFiles::Budget {
  std::uint64_t bytes = kMostCopiedBytes;
  std::uint64_t descriptors = 0;
  // Descriptors are given out from the lowest, so one beyond this shows that few are left.
  std::int64_t last_held = 0;
};

class LiveFiles::Held : public BinarySource {
 public:
  Held(FoundFile found, std::uint64_t mapped_ns, std::string path, std::shared_ptr<Budget> budget)
      : found_(std::move(found)),
        path_(std::move(path)),
        budget_(std::move(budget)),
        mapped_ns_(mapped_ns),
        checked_ns_(kernel_now_ns()),
        stamp_(found_.stamp) {
    if (const std::optional<ElfFile> file = open_duplicate(found_.file)) {
      is_elf_ = true;
      build_id_ = file->build_id();
      table_bytes_ = SymbolTable::bytes_in(*file);
    }
  }

  ~Held() override {
    budget_->bytes += spent_.bytes;
    budget_->descriptors += spent_.descriptors;
  }

  // Copies and holds as much as the budget allows.
  void secure(Binary& binary, bool copies) {
    const std::uint64_t descriptors = found_.root ? 2 : 1;
    const bool holds = descriptors <= budget_->descriptors &&
                       std::max(found_.file.get(), found_.root.get()) <= budget_->last_held;
    if ((copies || !holds) && table_bytes_ <= std::min(kLargestCopiedTable, budget_->bytes)) {
      spent_.bytes = table_bytes_;
      binary.copy_symbols();
    }
    if (holds)
      spent_.descriptors = descriptors;
    else
      found_ = {};
    budget_->bytes -= spent_.bytes;
    budget_->descriptors -= spent_.descriptors;
  }

  std::optional<ElfFile> open() override {
    std::optional<ElfFile> file =
        found_.file ? open_duplicate(found_.file) : ElfFile::open(open_regular(path_));
    if (!file || !stamp_of(file->fd()).same_contents(stamp_) || file->build_id() != build_id_)
      return std::nullopt;
    return file;
  }

  std::string expected_id() const override { return build_id_; }
  std::string version() const override {
    return fmt::format("{} {} {} {}", stamp_.device, stamp_.inode, stamp_.size, stamp_.written_ns);
  }
  int root() const override { return found_.root.get(); }

  bool is_elf() const { return is_elf_; }
  const FoundFile& found() const { return found_; }
  const FileStamp& stamp() const { return stamp_; }

  // Whether the inode held this version at that time.
  bool was_current_at(std::uint64_t time_ns) {
    if (stamp_.touched_ns > wall_time_of(time_ns)) return false;
    if (time_ns < mapped_ns_) return is_surely_before(stamp_.touched_ns, time_ns);
    if (time_ns <= checked_ns_) return true;
    const std::uint64_t now = kernel_now_ns();
    if (!found_.file || !is_same_version(found_.file.get())) return false;
    checked_ns_ = now;
    return true;
  }

  bool is_same_version(int fd) {
    const FileStamp now = stamp_of(fd);
    if (!now.same_contents(stamp_)) return false;
    if (!is_elf_) return !open_duplicate(found_.file);
    // Until then, a second write may leave the file's times as they are.
    const bool is_settled = is_surely_before(stamp_.touched_ns, checked_ns_);
    if (is_settled && now.touched_ns == stamp_.touched_ns) return true;
    return (!build_id_.empty() || now.is_deleted) && open().has_value();
  }

 private:
  FoundFile found_;
  std::string path_;
  std::shared_ptr<Budget> budget_;
  Budget spent_{.bytes = 0};
  std::uint64_t mapped_ns_;
  std::uint64_t checked_ns_;
  FileStamp stamp_;
  bool is_elf_ = false;
  std::string build_id_;
  std::uint64_t table_bytes_ = 0;
};

LiveFiles::LiveFiles(const Naming& naming)
    : naming_(naming),
      budget_(std::make_shared<Budget>()),
      vdso_(std::make_shared<Binary>("[vdso]", naming, std::make_shared<OwnVdso>())) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  budget_->descriptors = limit.rlim_cur / 4;
  budget_->last_held = static_cast<std::int64_t>(limit.rlim_cur) - kDescriptorsForSearch;
}

LiveFiles::~LiveFiles() = default;

std::shared_ptr<Binary> LiveFiles::binary_of(const MappingRecord& mapping, std::uint64_t time_ns,
                                             std::span<const Tid> tasks) {
  switch (kind_of(mapping)) {
    case MappingKind::kAnonymous:
      return nullptr;
    case MappingKind::kVdso:
      if (may_be_own_vdso(mapping)) return vdso_;
      [[fallthrough]];
    case MappingKind::kSpecial:
      return std::make_shared<Binary>(mapping.path, naming_);
    default:
      return file_of(mapping, time_ns, tasks);
  }
}

std::shared_ptr<Binary> LiveFiles::file_of(const MappingRecord& mapping, std::uint64_t time_ns,
                                           std::span<const Tid> tasks) {
  if (entries_.size() >= std::max(sweep_at_, kFewestEntriesToSweep)) sweep();
  const std::string path = plain_path(mapping);
  Entry& entry = entries_[{mapping.inode, mapping.major, mapping.minor, path}];
  entry.is_recent = true;
  const auto result = [&] {
    const bool is_elf = entry.held && entry.held->is_elf();
    return is_elf || kind_of(mapping) == MappingKind::kFile ? entry.binary : nullptr;
  };
  const bool is_current = entry.held && entry.held->was_current_at(time_ns);
  if (is_current && is_on_mapped_device(entry.held->stamp(), mapping)) return result();

  FoundFile found = find_mapped_file(mapping, time_ns, tasks);
  // Only an ELF file has names to lend.
  const auto is_right = [&](const Held& version, const FoundFile& file) {
    return !version.is_elf() || is_still_as_mapped(file, mapping, time_ns, tasks.front());
  };
  std::shared_ptr<Held> held;
  if (found && entry.held && entry.held->is_same_version(found.file.get())) {
    if (is_current || is_right(*entry.held, found)) return result();
  } else if (found) {
    held = std::make_shared<Held>(std::move(found), time_ns, path, budget_);
    if (!is_right(*held, held->found())) held.reset();
  }
  if (!held) {
    if (entry.held && !is_current)
      return kind_of(mapping) == MappingKind::kFile ? std::make_shared<Binary>(path, naming_)
                                                    : nullptr;
    if (!entry.binary) entry = {std::make_shared<Binary>(path, naming_), nullptr, time_ns};
    return result();
  }
  // Earlier mappings, whose file was not found, get their names too if it is older than they are.
  if (entry.held || !entry.binary ||
      !is_surely_before(held->stamp().touched_ns, entry.first_mapped_ns))
    entry = {std::make_shared<Binary>(path, naming_), nullptr, time_ns};
  entry.held = std::move(held);
  entry.binary->set_source(entry.held);
  if (prefers_excerpts_) entry.binary->prefer_excerpts();
  entry.held->secure(*entry.binary, copies_);
  return result();
}

void LiveFiles::sweep() {
  std::erase_if(entries_, [](const auto& item) {
    return !item.second.is_recent && item.second.binary.use_count() == 1;
  });
  for (auto& item : entries_) item.second.is_recent = false;
  sweep_at_ = entries_.size() + kFewestEntriesToSweep;
}

}  // namespace perftally
