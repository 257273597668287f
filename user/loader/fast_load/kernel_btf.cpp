#include "loader/fast_load/kernel_btf.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cstring>
#include <memory>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/fd.h"

namespace perftally {
namespace {

Unavailable btf_error(const std::string& path, const std::string& reason) {
  return Unavailable("cannot read the kernel's BTF from " + path + ": " + reason,
                     "the kernel needs CONFIG_DEBUG_INFO_BTF");
}

// The bytes of a BTF file. Linux 6.16 allows a private mapping of it, and older kernels need a
// copy. Mapping cannot be used, because it maps with MAP_SHARED.
class BtfFile {
 public:
  explicit BtfFile(const std::string& path) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0) throw btf_error(path, describe_errno(errno));
    const auto size = static_cast<std::size_t>(status.st_size);
    if (void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
        address != MAP_FAILED) {
      mapped_ = {static_cast<std::byte*>(address), size};
      return;
    }
    copy_.reserve(size);
    if (const int code = read_all(file.get(), copy_)) throw btf_error(path, describe_errno(code));
  }

  BtfFile(const BtfFile&) = delete;
  BtfFile& operator=(const BtfFile&) = delete;
  ~BtfFile() {
    if (!mapped_.empty()) munmap(mapped_.data(), mapped_.size());
  }

  std::span<const std::byte> bytes() const {
    if (mapped_.empty()) return std::as_bytes(std::span(copy_));
    return mapped_;
  }

 private:
  std::span<std::byte> mapped_;
  std::string copy_;
};

// Returns the size of a type with its trailing data, or 0 for a kind that is newer than this code.
std::size_t record_size(const btf_type& type) {
  const std::size_t count = btf_vlen(&type);
  switch (btf_kind(&type)) {
    case BTF_KIND_PTR:
    case BTF_KIND_FWD:
    case BTF_KIND_TYPEDEF:
    case BTF_KIND_VOLATILE:
    case BTF_KIND_CONST:
    case BTF_KIND_RESTRICT:
    case BTF_KIND_FUNC:
    case BTF_KIND_FLOAT:
    case BTF_KIND_TYPE_TAG:
      return sizeof type;
    case BTF_KIND_INT:
    case BTF_KIND_VAR:
    case BTF_KIND_DECL_TAG:
      return sizeof type + sizeof(__u32);
    case BTF_KIND_ARRAY:
      return sizeof type + sizeof(struct btf_array);
    case BTF_KIND_STRUCT:
    case BTF_KIND_UNION:
      return sizeof type + count * sizeof(btf_member);
    case BTF_KIND_ENUM:
      return sizeof type + count * sizeof(struct btf_enum);
    case BTF_KIND_ENUM64:
      return sizeof type + count * sizeof(struct btf_enum64);
    case BTF_KIND_FUNC_PROTO:
      return sizeof type + count * sizeof(btf_param);
    case BTF_KIND_DATASEC:
      return sizeof type + count * sizeof(btf_var_secinfo);
    default:
      return 0;
  }
}

// Finds each type of a BTF file in place. Ids start at 1, since 0 is void.
class TypeIndex {
 public:
  TypeIndex(std::span<const std::byte> file, const std::string& path) : path_(path) {
    btf_header header{};
    if (file.size() >= sizeof header) std::memcpy(&header, file.data(), sizeof header);
    const auto section = [&](std::size_t offset, std::size_t size) {
      if (header.magic != BTF_MAGIC || header.hdr_len + offset + size > file.size())
        throw damaged();
      return file.subspan(header.hdr_len + offset, size);
    };
    types_ = section(header.type_off, header.type_len);
    names_ = section(header.str_off, header.str_len);
    if (names_.empty() || names_.back() != std::byte{0}) throw damaged();
    if (!walk()) index_with_libbpf(file);
  }

  std::uint32_t last_id() const { return static_cast<std::uint32_t>(offsets_.size()); }

  const btf_type& type(std::uint32_t id) const {
    if (id > last_id()) throw damaged();
    return at(offsets_[id - 1]);
  }

  const char* name(std::uint32_t offset) const {
    if (offset >= names_.size()) throw damaged();
    return reinterpret_cast<const char*>(&names_[offset]);
  }

  Unavailable damaged() const {
    return btf_error(path_, "the file is damaged or has an unknown format");
  }

 private:
  const btf_type& at(std::size_t offset) const {
    return *reinterpret_cast<const btf_type*>(&types_[offset]);
  }

  bool walk() {
    offsets_.reserve(types_.size() / sizeof(btf_type));
    std::size_t offset = 0;
    while (offset + sizeof(btf_type) <= types_.size()) {
      const std::size_t size = record_size(at(offset));
      if (size == 0) return false;
      offsets_.push_back(static_cast<std::uint32_t>(offset));
      offset += size;
    }
    return offset == types_.size();
  }

  // The installed libbpf may know newer kinds. Its copy of the types has the same layout as the
  // file.
  void index_with_libbpf(std::span<const std::byte> file) {
    const std::unique_ptr<btf, void (*)(btf*)> all(
        btf__new(file.data(), static_cast<__u32>(file.size())), btf__free);
    if (!all) throw damaged();
    const auto start = [&](__u32 id) {
      return reinterpret_cast<const std::byte*>(btf__type_by_id(all.get(), id));
    };
    offsets_.clear();
    for (__u32 id = 1; id < btf__type_cnt(all.get()); ++id)
      offsets_.push_back(static_cast<std::uint32_t>(start(id) - start(1)));
  }

  std::string path_;
  std::span<const std::byte> types_;
  std::span<const std::byte> names_;
  std::vector<std::uint32_t> offsets_;
};

// Builds a smaller BTF file from selected types, and renumbers the types and their names.
class MinBtfBuilder {
 public:
  explicit MinBtfBuilder(const TypeIndex& source) : source_(source) {}

  // Selects the type, and returns its id in the new file.
  std::uint32_t include(std::uint32_t id) {
    if (id == 0) return 0;
    const auto [known, is_new] = new_ids_.try_emplace(id, included_.size() + 1);
    if (is_new) included_.push_back(id);
    return known->second;
  }

  std::string finish() && {
    // Copying a type selects the types that it contains, so the list grows during the loop.
    for (std::size_t next = 0; next < included_.size();) copy(source_.type(included_[next++]));
    const auto type_bytes = static_cast<__u32>(words_.size() * sizeof(__u32));
    const btf_header header{.magic = BTF_MAGIC,
                            .version = BTF_VERSION,
                            .hdr_len = sizeof header,
                            .type_len = type_bytes,
                            .str_off = type_bytes,
                            .str_len = static_cast<__u32>(names_.size())};
    return std::string(reinterpret_cast<const char*>(&header), sizeof header)
        .append(reinterpret_cast<const char*>(words_.data()), type_bytes)
        .append(names_);
  }

 private:
  void copy_name(__u32& offset) {
    if (offset == 0) return;
    const char* name = source_.name(std::exchange(offset, names_.size()));
    names_.append(name).push_back('\0');
  }

  void copy(const btf_type& original) {
    const std::size_t start = words_.size();
    const std::size_t size = record_size(original);
    if (size == 0) throw source_.damaged();
    words_.resize(start + size / sizeof(__u32));
    auto* type = static_cast<btf_type*>(std::memcpy(&words_[start], &original, size));
    const std::size_t count = btf_vlen(type);

    copy_name(type->name_off);
    if (btf_is_ptr(type)) type->type = 0;
    if (btf_is_mod(type) || btf_is_typedef(type)) type->type = include(type->type);
    if (btf_is_array(type)) {
      btf_array(type)->type = include(btf_array(type)->type);
      btf_array(type)->index_type = include(btf_array(type)->index_type);
    }
    if (btf_is_composite(type))
      for (btf_member& member : std::span(btf_members(type), count)) {
        copy_name(member.name_off);
        member.type = include(member.type);
      }
    if (btf_is_enum(type))
      for (auto& value : std::span(btf_enum(type), count)) copy_name(value.name_off);
    if (btf_is_enum64(type))
      for (auto& value : std::span(btf_enum64(type), count)) copy_name(value.name_off);
  }

  const TypeIndex& source_;
  std::unordered_map<std::uint32_t, std::uint32_t> new_ids_;
  std::vector<std::uint32_t> included_;
  std::vector<__u32> words_;
  std::string names_{'\0'};
};

}  // namespace

KernelBtf read_kernel_btf(const WantedTypes& wanted, const std::string& path) {
  const BtfFile file(path);
  const TypeIndex index(file.bytes(), path);
  const std::unordered_set<std::string_view> names(wanted.types.begin(), wanted.types.end());
  MinBtfBuilder min_btf(index);
  KernelBtf found;
  for (std::uint32_t id = 1; id <= index.last_id(); ++id) {
    const btf_type& type = index.type(id);
    if (btf_is_composite(&type) || btf_is_any_enum(&type)) {
      if (!names.contains(index.name(type.name_off))) continue;
      min_btf.include(id);
      found.types.emplace(index.name(type.name_off), id);
    } else if (btf_is_func(&type)) {
      const char* name = index.name(type.name_off);
      for (const std::string_view function : wanted.functions)
        if (*name == function.front() && name == function) found.functions.emplace(function, id);
    }
  }
  found.min_btf = std::move(min_btf).finish();
  return found;
}

}  // namespace perftally
