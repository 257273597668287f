#include "loader/fast_load/relocator.h"

#include <bpf/btf.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "base/error.h"
#include "base/resource_limits.h"
#include "loader/fast_load/kfuncs.h"
#include "loader/object.h"

namespace perftally {
namespace {

// Any struct that begins with a 64-bit number would do.
constexpr const char* kWordType = "timespec64";

// A suffix after three underscores marks a CO-RE flavor, and is not part of the kernel's name.
std::set<std::string, std::less<>> type_names_of(const bpf_object* object) {
  const btf* own = bpf_object__btf(object);
  std::set<std::string, std::less<>> names;
  for (__u32 id = 1; id < btf__type_cnt(own); ++id) {
    const btf_type* type = btf__type_by_id(own, id);
    const std::string_view name = btf__name_by_offset(own, type->name_off);
    if ((btf_is_composite(type) || btf_is_any_enum(type)) && !name.empty())
      names.emplace(name.substr(0, name.rfind("___")));
  }
  return names;
}

}  // namespace

Relocator::Relocator()
    : file_(memfd_create("kernel-types", MFD_CLOEXEC)), path_(fd_path(file_.get())) {
  // Without /proc, or under a low `ulimit -f` (which applies to a memfd too), libbpf reads all of
  // the kernel's BTF. That is only slower.
  constexpr std::uint64_t kMinFileBytes = 1 << 20;
  if (soft_limit(RLIMIT_FSIZE) >= kMinFileBytes && access(path_.c_str(), R_OK) == 0) return;
  file_ = {};
  path_ = kKernelBtfPath;
}

bpf_object_open_opts Relocator::options() const {
  bpf_object_open_opts options;
  std::memset(&options, 0, sizeof options);  // libbpf wants the padding clear, too
  options.sz = sizeof options;
  options.btf_custom_path = path_.c_str();
  return options;
}

void Relocator::read_types_for(const bpf_object* object) {
  WantedTypes wanted{.types = type_names_of(object)};
  for (const Kfunc& kfunc : kKfuncs) wanted.functions.push_back(kfunc.name);
  wanted.types.insert(kWordType);
  types_ = read_kernel_btf(wanted, kKernelBtfPath);
  if (const int code = file_ ? write_all(file_.get(), types_.min_btf) : 0)
    throw system_error("cannot write the minimized BTF to memory", code);
}

std::uint32_t Relocator::word_type() const {
  const auto found = types_.types.find(kWordType);
  const bool can_cast = types_.functions.contains(kRdonlyCast);
  return can_cast && found != types_.types.end() ? found->second : 0;
}

// The calls are patched in the ELF image, because libbpf exposes the instructions of programs but
// not those of the subprograms that they call.
std::string Relocator::with_kfuncs_resolved(std::string image) const {
  const auto& file = *reinterpret_cast<const Elf64_Ehdr*>(image.data());
  const auto* sections = reinterpret_cast<const Elf64_Shdr*>(&image[file.e_shoff]);
  for (const Elf64_Shdr& header : std::span(sections, file.e_shnum)) {
    if ((header.sh_flags & SHF_EXECINSTR) == 0) continue;
    auto* first = reinterpret_cast<bpf_insn*>(&image[header.sh_offset]);
    patch_kfunc_calls({first, header.sh_size / sizeof(bpf_insn)}, kKfuncs, types_);
  }
  return image;
}

}  // namespace perftally
