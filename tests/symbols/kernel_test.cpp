// Tests the symbols of kernel addresses, with a fake /proc and /sys.
#include <fmt/core.h>

#include "base/bytes.h"
#include "symbols/harness.h"
#include "symbols/kernel/kernel_symbols.h"

namespace perftally::test {
namespace {

constexpr std::uint64_t kText = 0xffffffff81000000;
constexpr std::uint64_t kExt4 = 0xffffffffc0000000;
constexpr std::string_view kKallsyms =
    "0000000000000000 A fixed_percpu_data\n"
    "ffffffff81000000 T _stext\n"
    "ffffffff81000000 T _text\n"
    "ffffffff81000100 t __do_sys_getpid\n"
    "ffffffff81000100 T __x64_sys_getpid\n"
    "ffffffff810001f0 T __pfx_schedule\n"
    "ffffffff81000200 T schedule\n"
    "ffffffff81000300 T _etext\n"
    "ffffffff82000000 D jiffies\n"
    "ffffffffc0000100 t ext4_write\t[ext4]\n"
    "ffffffffc0000000 t ext4_read\t[ext4]\n"
    "ffffffffc0100000 t bpf_prog_1\t[bpf]\n";

class KernelNames : public testing::Test {
 protected:
  KernelNames() {
    root.write("proc/kallsyms", kKallsyms);
    root.write("proc/modules", "ext4 16384 1 - Live 0xffffffffc0000000\n");
    root.write("proc/sys/kernel/osrelease", "6.1.0\n");
    std::string note;
    append_bytes(note, std::array<std::uint32_t, 5>{4, 4, 3, 0x554e47, 0xabababab});
    root.write("sys/kernel/notes", note);
    root.write("sys/module/ext4/notes/.note.gnu.build-id", note);
  }

  // Returns "MODULE FUNCTION OFFSET" for each address.
  static Words name(KernelSymbols& kernel, const std::vector<std::uint64_t>& addresses) {
    LocationTableBuilder builder;
    Words names;
    for (const Location& location : kernel.symbolize(addresses, builder))
      names.push_back(fmt::format("{} {} {:x}", builder.code[location.module].path,
                                  builder.code.label_of(location.frames.at(0)), location.offset));
    return names;
  }

  // Symbolizes one address in schedule and one in ext4, as if both had been loaded `shift` higher.
  Words recorded_names(const RecordedMachine& machine, std::uint64_t shift) {
    options.recorded = &machine;
    KernelSymbols kernel(options, messages, root.path());
    kernel.add({kText + shift, 0x300, kText + shift, "[kernel.kallsyms]_text"});
    kernel.add({kExt4 + shift, 0x4000, 0, "/lib/ext4.ko.xz"});
    return name(kernel, {kText + shift + 0x210, kExt4 + shift + 0x10});
  }

  TempDir root;
  Symbolizer::Options options;
  Words warnings;
  Messages messages{.warn = [this](const std::string& text) { warnings.push_back(text); }};
};

TEST_F(KernelNames, StayWithinKnownTextAndHideTheBase) {
  KernelSymbols kernel(options, messages, root.path());
  EXPECT_EQ(name(kernel, {kText - 1, kText + 0x100, kText + 0x1f8, kText + 0x2ff, kText + 0x300,
                          kExt4 + 0xff, kExt4 + 0x100, kExt4 + 0x1000, kExt4 + 0x200000}),
            (Words{"[kernel] [kernel] 0", "[kernel] __x64_sys_getpid 100", "[kernel] [kernel] 0",
                   "[kernel] schedule 2ff", "[kernel] [kernel] 0", "[ext4] ext4_read ff",
                   "[ext4] ext4_write 100", "[ext4] [ext4] 1000", "[kernel] [kernel] 0"}));
  EXPECT_EQ(warnings, Words());
}

TEST_F(KernelNames, FollowAModuleThatTakesAnothersPlace) {
  KernelSymbols kernel(options, messages, root.path());
  EXPECT_EQ(name(kernel, {kExt4}), Words{"[ext4] ext4_read 0"});
  root.write("proc/modules", "xfs 4096 1 - Live 0xffffffffc0000000 (E)\n");
  root.write("proc/kallsyms", "ffffffff81000000 T _text\nffffffffc0000000 t xfs_read\t[xfs]\n");
  EXPECT_EQ(name(kernel, {kExt4}), Words{"[xfs] xfs_read 0"});
}

TEST_F(KernelNames, AreMissingWithOneWarningIfAddressesAreHidden) {
  root.write("proc/kallsyms", "0000000000000000 T _text\n0000000000000000 T schedule\n");
  KernelSymbols kernel(options, messages, root.path());
  for (int i = 0; i < 2; ++i)
    EXPECT_EQ(name(kernel, {kText + 0x200, kExt4}), Words(2, "[kernel] [kernel] 0"));
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_NE(warnings[0].find("kptr_restrict"), std::string::npos);
}

TEST_F(KernelNames, OfARecordingNeedTheSameKernel) {
  const Words named{"[kernel] schedule 210", "[ext4] ext4_read 10"};
  const Words half{"[kernel] schedule 210", "[ext4] [ext4] 10"};
  const Words nameless{"[kernel] [kernel] 0", "[ext4] [ext4] 10"};
  const std::string kernel = "[kernel.kallsyms]";
  EXPECT_EQ(recorded_names({{{kernel, "abababab"}, {"/lib/ext4.ko.xz", "abababab"}}}, 0x200000),
            named);
  EXPECT_EQ(recorded_names({{{kernel, "abababab"}}}, 0x200000), half);
  EXPECT_EQ(recorded_names({.kernel_release = "6.1.0"}, 0), named);
  EXPECT_EQ(warnings, Words());
  EXPECT_EQ(recorded_names({.kernel_release = "6.1.0"}, 0x200000), nameless);
  EXPECT_EQ(recorded_names({.kernel_release = "6.2.0"}, 0), nameless);
  const RecordedMachine other{{{kernel, "cdcdcdcd"}}, "", "6.1.0"};
  EXPECT_EQ(recorded_names(other, 0), nameless);
  EXPECT_EQ(warnings.size(), 3U);
  root.write("cache/.build-id/cd/cdcdcd/kallsyms", kKallsyms);
  options.symbolize_options.debug_dirs = {root / "cache"};
  EXPECT_EQ(recorded_names(other, 0x200000), half);
}

}  // namespace
}  // namespace perftally::test
