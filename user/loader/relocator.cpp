#include "loader/relocator.h"

#include <bpf/btf.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "loader/object.h"
#include "perftally/abi.h"

namespace perftally {
namespace {

// In the order of pt_call.
constexpr std::array<std::string_view, 2> kKernelFunctions{"bpf_preempt_disable",
                                                           "bpf_preempt_enable"};

// What follows three underscores only tells the object's variants of a type apart.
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

// `ulimit -f` holds for a file in memory too.
bool may_write_excerpt() {
  constexpr rlim_t kAmple = 1 << 20;
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= kAmple;
}

}  // namespace

Relocator::Relocator()
    : file_(memfd_create("kernel-types", MFD_CLOEXEC)),
      path_("/proc/self/fd/" + std::to_string(file_.get())) {
  if (may_write_excerpt() && access(path_.c_str(), R_OK) == 0) return;
  file_ = {};
  path_ = kKernelTypesPath;
}

bpf_object_open_opts Relocator::options() const {
  bpf_object_open_opts options;
  std::memset(&options, 0, sizeof options);  // libbpf wants the padding clear, too
  options.sz = sizeof options;
  options.btf_custom_path = path_.c_str();
  return options;
}

void Relocator::read_types_for(const bpf_object* object) {
  types_ = read_kernel_types({type_names_of(object), kKernelFunctions});
  if (const int code = file_ ? write_all(file_.get(), types_.excerpt) : 0)
    throw system_error("cannot keep the kernel's types in memory", code);
}

void Relocator::resolve_calls(bpf_object* object) const {
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object) {
    const bpf_insn* first = bpf_program__insns(program);
    std::vector<bpf_insn> code(first, first + bpf_program__insn_cnt(program));
    for (bpf_insn& instruction : code) {
      if (instruction.code != (BPF_JMP | BPF_CALL) || instruction.src_reg != 0 ||
          instruction.imm < PT_CALL_PREEMPT_DISABLE)
        continue;
      const auto call = static_cast<std::size_t>(instruction.imm - PT_CALL_PREEMPT_DISABLE);
      const auto found = types_.functions.find(kKernelFunctions.at(call));
      if (found == types_.functions.end()) {
        instruction = {.code = BPF_JMP | BPF_JA};
      } else {
        instruction.src_reg = BPF_PSEUDO_KFUNC_CALL;
        instruction.imm = static_cast<__s32>(found->second);
      }
    }
    check_bpf(bpf_program__set_insns(program, code.data(), code.size()),
              "cannot fit the BPF programs to the kernel");
  }
}

}  // namespace perftally
