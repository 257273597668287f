// Tests the loader's minimized BTF and parallel loading, with libbpf's full BTF as the reference.
#include <bpf/btf.h>

#include <memory>

#include "base/error.h"
#include "loader/fast_load/kernel_btf.h"
#include "loader/fast_load/kfuncs.h"
#include "loader/object.h"
#include "support/product.h"

namespace perftally::test {
namespace {

using Btf = std::unique_ptr<btf, void (*)(btf*)>;

// Adds a line for each member and enumerator of the type, and of all types that it contains by
// value.
void describe_layout(const btf* types, __u32 id, const std::string& path, Words& lines) {
  const btf_type* type = btf__type_by_id(types, id);
  const auto name = [&](__u32 offset) { return path + "." + btf__name_by_offset(types, offset); };
  lines.push_back(name(type->name_off) + " of kind " + std::to_string(btf_kind(type)) + " takes " +
                  std::to_string(btf__resolve_size(types, id)));
  if (btf_is_mod(type) || btf_is_typedef(type)) describe_layout(types, type->type, path, lines);
  if (btf_is_array(type)) describe_layout(types, btf_array(type)->type, path + "[]", lines);
  if (btf_is_enum(type))
    for (const auto& value : std::span(btf_enum(type), btf_vlen(type)))
      lines.push_back(name(value.name_off) + " = " + std::to_string(value.val));
  if (btf_is_composite(type))
    for (const btf_member& member : std::span(btf_members(type), btf_vlen(type))) {
      lines.push_back(name(member.name_off) + " at " + std::to_string(member.offset));
      describe_layout(types, member.type, name(member.name_off), lines);
    }
}

Words layout_in(const Btf& types, const std::string& name, __u32 kind) {
  Words lines;
  if (const int id = btf__find_by_name_kind(types.get(), name.c_str(), kind); id > 0)
    describe_layout(types.get(), static_cast<__u32>(id), name, lines);
  return lines;
}

class Loader : public KernelTest {};

TEST_F(Loader, TheMinimizedBtfHasTheLayoutsAndFunctionsOfTheKernel) {
  const std::map<std::string, __u32> kinds{{"task_struct", BTF_KIND_STRUCT},
                                           {"perf_event", BTF_KIND_STRUCT},
                                           {"mm_struct", BTF_KIND_STRUCT},
                                           {"perf_sample_weight", BTF_KIND_UNION},
                                           {"cgroup_subsys_id", BTF_KIND_ENUM}};
  WantedTypes wanted{.types = {"no_such_type"}, .functions = {"schedule", "schedule_nothing"}};
  for (const auto& [name, kind] : kinds) wanted.types.insert(name);
  const KernelBtf found = read_kernel_btf(wanted, kKernelBtfPath);

  const Btf whole(btf__parse(kKernelBtfPath, nullptr), btf__free);
  const Btf min_btf(btf__new(found.min_btf.data(), static_cast<__u32>(found.min_btf.size())),
                    btf__free);
  ASSERT_TRUE(whole && min_btf);
  for (const auto& [name, kind] : kinds) {
    EXPECT_GT(layout_in(whole, name, kind).size(), 3U) << name;
    EXPECT_EQ(layout_in(min_btf, name, kind), layout_in(whole, name, kind));
    EXPECT_EQ(found.types.at(name), btf__find_by_name_kind(whole.get(), name.c_str(), kind));
  }
  ASSERT_EQ(found.functions.size(), 1U);
  EXPECT_EQ(found.functions.at("schedule"),
            btf__find_by_name_kind(whole.get(), "schedule", BTF_KIND_FUNC));
}

TEST_F(Loader, TruncatedBtfIsRefused) {
  const TempDir folder;
  const std::string whole = read_kernel_btf({.types = {"pid"}}, kKernelBtfPath).min_btf;
  EXPECT_EQ(read_kernel_btf({.types = {"pid"}}, folder.write("types", whole)).min_btf, whole);
  for (const std::size_t size : {std::size_t{0}, std::size_t{10}, whole.size() - 1})
    EXPECT_THROW(read_kernel_btf({}, folder.write("types", whole.substr(0, size))), Unavailable);
}

// Returns a call of bpf_rdonly_cast, patched for a kernel with these functions.
bpf_insn patched_call(Kfunc::Need need, const KernelBtf& kernel) {
  std::array code{bpf_insn{.code = BPF_JMP | BPF_CALL, .imm = PT_KFUNC_RDONLY_CAST},
                  bpf_insn{.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_ktime_get_ns}};
  patch_kfunc_calls(code, std::array{Kfunc{PT_KFUNC_RDONLY_CAST, kRdonlyCast, need}}, kernel);
  EXPECT_EQ(code[1].imm, BPF_FUNC_ktime_get_ns);
  return code[0];
}

TEST(Kfuncs, ACallGetsTheKernelsIdOrIsRemovedIfOptional) {
  const bpf_insn call = patched_call(Kfunc::Need::kRequired, {.functions = {{kRdonlyCast, 77}}});
  EXPECT_EQ(int{call.src_reg}, BPF_PSEUDO_KFUNC_CALL);
  EXPECT_EQ(call.imm, 77);
  EXPECT_EQ(patched_call(Kfunc::Need::kOptional, {}).code, BPF_JMP | BPF_JA);
}

TEST(Kfuncs, AMissingRequiredOneFailsByName) {
  try {
    patched_call(Kfunc::Need::kRequired, {});
    ADD_FAILURE() << "the call was accepted";
  } catch (const Unavailable& error) {
    EXPECT_TRUE(contains(error.what(), "bpf_rdonly_cast"));
  }
}

TEST(Kfuncs, AnUnlistedOneIsAnError) {
  std::array code{bpf_insn{.code = BPF_JMP | BPF_CALL, .imm = PT_KFUNC_FIRST + 99}};
  EXPECT_THROW(patch_kfunc_calls(code, kKfuncs, {}), Error);
}

TEST_F(Loader, RowsAreExactOnOneThreadAndWithoutMinimizedBtf) {
  const std::string cpu = std::to_string(sched_getcpu());
  for (const Words& launcher : {Words{"taskset", "-c", cpu}, Words{"prlimit", "--fsize=8192"}}) {
    const Measurement run =
        measure({"stat", "--per-thread", "-e", "page-faults"}, workload({"fork", "500"}), launcher);
    EXPECT_EQ(run.result().engine, "percpu");
    EXPECT_EQ(run.result().row("page-faults", run.thread("child").tid).value,
              run.thread("child").end.faults);
  }
}

TEST_F(Loader, TotalsOfWholeCpusAndTheUserEngineMakeNoCallOfBpf) {
  const auto calls_of = [](const Words& options) {
    const TempDir folder;
    measure(options, {"true"}, {"strace", "-f", "-o", folder / "trace", "-e", "trace=bpf"});
    return read_file(folder / "trace");
  };
  EXPECT_FALSE(contains(calls_of({"stat", "-a"}), "bpf("));
  EXPECT_FALSE(contains(calls_of({"stat", "--engine", "user"}), "bpf("));
  EXPECT_TRUE(contains(calls_of({"stat", "--per-thread"}), "bpf(BPF_PROG_LOAD"));
}

}  // namespace
}  // namespace perftally::test
