// `report` on precise samples, whose call chains start where the interrupt arrived.
#include "support/profiles.h"
#include "support/run_report.h"

namespace perftally::test {
namespace {

constexpr std::uint64_t kUserCode = 0x400000;
constexpr std::uint64_t kKernelCode = 0xffffffffc0001000;
// Offsets in the program, which does not exist, and in the kernel's code.
constexpr std::uint64_t kSampled = 0x100, kInterrupted = 0x200, kCaller = 0x300;

// The frames of a file's only sample, outermost first. Without a call chain it has registers and a
// copy of the stack instead, which hold no address of the program.
Words frames_of_sample(std::uint64_t ip, const std::vector<std::uint64_t>& callchain) {
  perf_event_attr attr = sampling_attr(PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | kPlainSample);
  attr.type = PERF_TYPE_HARDWARE;
  attr.precise_ip = 2;
  if (callchain.empty()) {
    attr.sample_type ^= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr.sample_regs_user = 0xff0fff;
  }
  PerfFile file;
  file.event("cycles:pp", attr, {1});
  Bytes mapping = file.body().u32(7).u32(7).u64(kUserCode).u64(0x1000).u64(0).name("/absent/job");
  file.sideband(PERF_RECORD_MMAP, mapping, {7, 7, 1}, PERF_RECORD_MISC_USER);
  for (const auto& [offset, name] :
       {std::pair(kSampled, "sampled"), {kInterrupted, "interrupted"}, {kCaller, "caller"}}) {
    Bytes symbol = file.body().u64(kKernelCode + offset).u32(64);
    symbol.u16(PERF_RECORD_KSYMBOL_TYPE_BPF).u16(0).name(name);
    file.sideband(PERF_RECORD_KSYMBOL, symbol, {7, 7, 1});
  }
  const std::uint16_t mode = ip >= kKernelCode ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
  file.sample({.at = {7, 7, 2}, .filler = 2, .misc = mode, .ip = ip, .callchain = callchain});

  const TempDir folder;
  const Words stack = fold({"report", folder.write("data", file.bytes())}).stacks.begin()->first;
  return {stack.begin() + 1, stack.end()};
}

const std::vector<std::uint64_t> kInterruptInUserMode{PERF_CONTEXT_USER, kUserCode + kInterrupted,
                                                      kUserCode + kCaller + 1};
const std::vector<std::uint64_t> kInterruptInKernel{
    PERF_CONTEXT_KERNEL, kKernelCode + kInterrupted, kKernelCode + kCaller + 1,
    PERF_CONTEXT_USER,   kUserCode + kInterrupted,   kUserCode + kCaller + 1};

TEST(PreciseSamples, TheInnermostFrameIsTheSamplesOwnAddress) {
  EXPECT_EQ(frames_of_sample(kUserCode + kSampled, kInterruptInUserMode),
            (Words{"job+0x300", "job+0x100"}));
  EXPECT_EQ(frames_of_sample(kKernelCode + kSampled, kInterruptInKernel),
            (Words{"job+0x300", "job+0x200", "caller", "sampled"}));
}

TEST(PreciseSamples, TheirModeIsTheirOwnWhereverTheInterruptArrived) {
  EXPECT_EQ(frames_of_sample(kUserCode + kSampled, kInterruptInKernel),
            (Words{"job+0x300", "job+0x100"}));
  EXPECT_EQ(frames_of_sample(kKernelCode + kSampled, kInterruptInUserMode),
            (Words{"job+0x300", "job+0x200", "sampled"}));
}

TEST(PreciseSamples, TheSameHoldsWithACopyOfTheStack) {
  EXPECT_EQ(frames_of_sample(kUserCode + kSampled, {}).back(), "job+0x100");
  EXPECT_EQ(frames_of_sample(kKernelCode + kSampled, {}).back(), "sampled");
}

}  // namespace
}  // namespace perftally::test
