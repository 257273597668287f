// Tests unwinding on copies of real stacks, and on a synthetic arm64 stack.
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "symbols/harness.h"

namespace perftally::test {
namespace {

#if defined(__x86_64__)

// These are global because the callbacks from the C library and the kernel take no context
// argument.
UserState captured;
volatile std::sig_atomic_t has_captured = 0;

// The copy includes the red zones that ASan puts between variables.
[[gnu::no_sanitize_address]] void copy_unchecked(const volatile std::byte* from,
                                                 std::span<std::byte> to) {
  for (std::byte *at = to.data(), *end = at + to.size(); at != end; ++at) *at = *from++;
}

void copy_state(const ucontext_t& context) {
  captured = {.abi = 2, .register_mask = unwind_register_mask()};
  for (const int number :
       {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_RIP, REG_R8,
        REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15})
    captured.registers.push_back(static_cast<std::uint64_t>(context.uc_mcontext.gregs[number]));
  // The program's arguments lie above all frames.
  const auto* bottom = std::bit_cast<const std::byte*>(context.uc_mcontext.gregs[REG_RSP]);
  const auto* top = reinterpret_cast<const std::byte*>(program_invocation_name);
  captured.stack.resize(static_cast<std::size_t>(top - bottom));
  copy_unchecked(bottom, captured.stack);
  has_captured = 1;
}

extern "C" void capture_here() {
  ucontext_t context{};
  getcontext(&context);
  copy_state(context);
}

std::string unwound() {
  Harness harness;
  harness.symbolizer.add_running_process(own_pid());
  harness.sample(own_pid(), stack_copy(captured));
  return harness.names().at(0);
}

void expect_in_order(const std::string& stack, const Words& parts) {
  std::size_t at = 0;
  for (const std::string& part : parts) at = stack.find(part, at);
  EXPECT_NE(at, std::string::npos) << stack;
}

TEST(StackCopies, LeadThroughQsortToMain) {
  std::array<int, 2> numbers{};
  std::qsort(numbers.data(), 2, sizeof(int), [](const void*, const void*) {
    capture_here();
    return 0;
  });
  const std::string stack = unwound();
  EXPECT_TRUE(stack.starts_with("capture_here;")) << stack;
  EXPECT_TRUE(stack.ends_with(";_start")) << stack;
  expect_in_order(stack, {"qsort", "LeadThroughQsortToMain_Test::TestBody;", ";main;"});

  captured.stack.resize(captured.stack.size() / 8);
  EXPECT_TRUE(stack.starts_with(unwound()));
  captured.stack.clear();
  EXPECT_EQ(unwound(), "capture_here");
}

TEST(StackCopies, LeadThroughASignalHandler) {
  const auto old = std::signal(SIGUSR1, [](int) { capture_here(); });
  std::raise(SIGUSR1);
  std::signal(SIGUSR1, old);
  expect_in_order(unwound(), {"capture_here;", "ASignalHandler_Test::TestBody;", ";main;"});
}

// The timer stops the loop anywhere: in the vDSO, in stubs, prologues and epilogues.
TEST(StackCopies, LeadToMainFromAnyInstruction) {
  Harness harness;
  harness.symbolizer.add_running_process(own_pid());
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t*, void* context) {
    copy_state(*static_cast<ucontext_t*>(context));
  };
  struct sigaction old {};
  sigaction(SIGALRM, &action, &old);
  for (int round = 0; round < 500; ++round) {
    has_captured = 0;
    const itimerval soon{.it_value = {0, 50}};
    setitimer(ITIMER_REAL, &soon, nullptr);
    for (timespec time{}; has_captured == 0;) clock_gettime(CLOCK_MONOTONIC, &time);
    harness.sample(own_pid(), stack_copy(captured));
  }
  sigaction(SIGALRM, &old, nullptr);
  for (const std::string& stack : harness.names())
    expect_in_order(stack, {"FromAnyInstruction_Test::TestBody;", ";main;"});
}

TEST(StackCopies, UseDebugFramesAndRealignedStacks) {
  const TempDir dir;
  const Library library(build_library(
      dir, "lib", R"(
      extern "C" __attribute__((noipa)) int aligned(void (*call)(), int size) {
        alignas(64) volatile char fixed[64]; volatile char varying[size];
        fixed[0] = varying[0] = 1; call(); return fixed[0] + varying[0];
      }
      extern "C" int outer(void (*call)()) { return aligned(call, 100) + 1; })",
      {"-g", "-fno-exceptions", "-fno-asynchronous-unwind-tables", "-fomit-frame-pointer"}));
  library.function<int(void (*)())>("outer")(capture_here);
  expect_in_order(unwound(), {"capture_here;aligned;outer;perftally::test::", ";main;"});
}

TEST(StackCopies, CrossJitCodeByItsFramePointer) {
  // push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
  constexpr std::string_view kCode = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
  void* memory =
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(memory, kCode.data(), kCode.size());
  reinterpret_cast<void (*)(void (*)())>(memory)(capture_here);
  expect_in_order(unwound(), {"capture_here;[jit];perftally::test::", ";main;"});
  munmap(memory, 4096);
}

TEST(StackCopies, CrossPythonsTrampolinesWhichSetNoFramePointer) {
  // sub $8,%rsp; call *%rdi; add $8,%rsp; ret
  constexpr std::string_view kCode = "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3";
  void* memory =
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  std::memcpy(memory, kCode.data(), kCode.size());
  const auto start = reinterpret_cast<std::uint64_t>(memory);
  const std::string map = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  std::ofstream(map) << std::hex << start << " b py::spin:job.py\n";
  reinterpret_cast<void (*)(void (*)())>(memory)(capture_here);
  const std::string stack = unwound();
  EXPECT_TRUE(stack.starts_with("capture_here;py::spin:job.py;perftally::test::")) << stack;
  expect_in_order(stack, {"SetNoFramePointer_Test::TestBody;", ";main;"});

  // Each of its instructions, with the words that it has on the stack.
  for (const auto& [offset, words] : {std::pair(0U, 1U), {4U, 2U}, {6U, 2U}, {10U, 1U}}) {
    std::vector<std::uint64_t> frame(words);
    frame.back() = reinterpret_cast<std::uint64_t>(capture_here) + 1;
    const auto bytes = std::as_bytes(std::span(frame));
    captured = {2, 3ULL << 7, {0x10000, start + offset}, {bytes.begin(), bytes.end()}};
    EXPECT_EQ(unwound(), "py::spin:job.py;capture_here") << offset;
  }
  unlink(map.c_str());
  munmap(memory, 4096);
}

#endif

TEST(StackCopies, OfArm64FollowTheLinkRegisterAndFrameRecords) {
  const TempDir dir;
  const std::string file = build_library(dir, "lib", R"(asm(".text\n"
      "leaf: .cfi_startproc\n nop\n ret\n .cfi_endproc\n"
      "signing: .cfi_startproc\n .cfi_negate_ra_state\n .cfi_def_cfa_offset 32\n"
      "  .cfi_offset 29, -32\n .cfi_offset 30, -24\n nop\n nop\n .cfi_endproc\n"
      "bare: nop\n nop\n"
      "large: .cfi_startproc\n .cfi_def_cfa_offset 48\n"
      "  .cfi_offset 29, -48\n .cfi_offset 30, -40\n nop\n nop\n .cfi_endproc\n"
      "first: .cfi_startproc\n .cfi_undefined 30\n nop\n nop\n .cfi_endproc\n");)",
                                         {"--target=aarch64-linux-gnu", "-fuse-ld=lld"}, "clang++");
  const auto in = [&](const char* function) { return kBase + address_in(file, function) + 4; };
  constexpr std::uint64_t kStack = 0x10000;
  // The frames of signing, bare and large take 32, 32 and 48 bytes.
  const std::array<std::uint64_t, 16> words{
      kStack + 32, in("bare") | 0x2a000000000000, 0, 0, kStack + 64, in("large"), 0, 0, 0,
      in("first")};
  const auto bytes = std::as_bytes(std::span(words));
  const UserState state{
      2, 0xfULL << 29, {kStack, in("signing"), kStack, in("leaf")}, {bytes.begin(), bytes.end()}};
  const RecordedMachine machine{.architecture = "aarch64"};
  Harness harness(&machine);
  harness.feed(kExitedPid, mapping_of(file, kBase));
  harness.sample(kExitedPid, stack_copy(state));
  EXPECT_EQ(harness.names(), Words{"leaf;signing;bare;large;first"});
}

}  // namespace
}  // namespace perftally::test
