#include "loader/tally_program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "loader/hash_reader.h"
#include "loader/libbpf_log.h"

// The skeleton is C: it needs the types of abi.h, and C's name for bool.
#ifndef _Bool
#define _Bool bool  // NOLINT(bugprone-reserved-identifier)
#endif
#include <tally.skel.h>

namespace perftally {
namespace {

constexpr const char* kRightsHint = "run as root, or with CAP_BPF and CAP_PERFMON";
constexpr std::uint32_t kMiB = 1024 * 1024;

void check(int result, std::string_view action) {
  if (result < 0) throw system_error(action, errno);
}

// A program of one instruction and an exit. Empty, with errno set, if the kernel refuses it.
Fd load_probe(const bpf_insn& instruction) {
  const std::array<bpf_insn, 2> program{{instruction, {.code = BPF_JMP | BPF_EXIT}}};
  return Fd(bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, nullptr, "Dual BSD/GPL", program.data(),
                          program.size(), nullptr));
}

// Room for the rows of the threads that can exit while the reader waits for a CPU.
std::uint32_t ring_size(std::uint32_t cpus) {
  return std::bit_ceil(std::clamp(cpus / 2, 4U, 64U)) * kMiB;
}

std::uint32_t max_rows(const pt_config& config, std::uint32_t max_threads) {
  if (!config.per_thread) return config.cpus;
  // Few threads visit every CPU of a large machine, and each slot costs 16 bytes even when empty.
  constexpr std::uint32_t kCpusPerThread = 16;
  return max_threads * (config.by_cpu ? std::min(config.cpus, kCpusPerThread) : 1);
}

}  // namespace

void TallyProgram::Deleter::operator()(tally_bpf* skeleton) const {
  tally_bpf__destroy(skeleton);
}

void TallyProgram::require_support() {
  take_libbpf_log();
  const Fd program = load_probe({.code = BPF_ALU64 | BPF_MOV | BPF_K});
  if (!program) {
    const int code = errno;
    throw Unavailable("cannot load BPF programs: " + describe_errno(code),
                      code == EPERM ? kRightsHint : "the kernel needs CONFIG_BPF_EVENTS");
  }
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
    throw Unavailable("cannot read the kernel's types from /sys/kernel/btf/vmlinux",
                      "the kernel needs CONFIG_DEBUG_INFO_BTF");
}

// The verifier answers EINVAL for a helper that it lacks, and EACCES for these missing arguments.
// libbpf 1.1's own probe goes by the words of the log, which have changed since.
bool TallyProgram::can_read_times() {
  return !load_probe({.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value}) &&
         errno == EACCES;
}

TallyProgram::TallyProgram(const Setup& setup, const Messages& messages)
    : events_(setup.config.events) {
  take_libbpf_log();
  skeleton_.reset(tally_bpf__open());
  if (!skeleton_) throw system_error("cannot open the BPF object", errno);
  configure(setup);

  if (const int result = tally_bpf__load(skeleton_.get()); result != 0) {
    messages.explain(take_libbpf_log());
    throw Unavailable("the kernel refused the BPF programs: " + describe_errno(-result),
                      result == -EPERM
                          ? kRightsHint
                          : "they need Linux 6.1 or later; -v shows the kernel's reason");
  }

  closed_rows_.emplace(bpf_map__fd(skeleton_->maps.closed_rows));
  targets_ = Mapping::share(bpf_map__fd(skeleton_->maps.targets), PT_TID_LIMIT / 8);
  if (!targets_) throw system_error("cannot map the BPF set of targets", errno);
  ask(kAnyCpu, PT_LEARN_NAMESPACE);
}

TallyProgram::~TallyProgram() = default;

void TallyProgram::configure(const Setup& setup) {
  const int possible_cpus = libbpf_num_possible_cpus();
  check(possible_cpus, "cannot count the possible CPUs");

  pt_config& config = skeleton_->rodata->config;
  config = setup.config;
  config.cpus = static_cast<std::uint32_t>(possible_cpus);
  config.ring_wakeup_bytes = ring_size(config.cpus) / 8;

  const auto& maps = skeleton_->maps;
  const auto inherited = static_cast<std::uint32_t>(std::popcount(config.inherited));
  const std::size_t members = inherited > 0 ? events_ : 0;
  bpf_map__set_max_entries(maps.threads, setup.max_threads);
  bpf_map__set_value_size(maps.threads, static_cast<std::uint32_t>(offsetof(pt_thread, members) +
                                                                   members * sizeof(pt_member)));
  bpf_map__set_max_entries(maps.rows, max_rows(config, setup.max_threads));
  bpf_map__set_value_size(maps.rows, static_cast<std::uint32_t>(events_ * sizeof(pt_banks)));
  bpf_map__set_max_entries(maps.series, std::max(setup.max_threads * inherited, 1U));
  // A thread's series are made all at once, and a map that grows on demand keeps only four in
  // reserve.
  if (inherited > 4) bpf_map__set_map_flags(maps.series, 0);
  bpf_map__set_max_entries(maps.event_ids, std::max(setup.max_event_ids, 1U));
  bpf_map__set_max_entries(maps.counters, config.cpus * config.events);
  bpf_map__set_max_entries(maps.closed_rows, ring_size(config.cpus));

  const auto& programs = skeleton_->progs;
  bpf_program__set_autoattach(programs.pt_resume, false);
  bpf_program__set_autoload(programs.pt_birth, !config.all_tasks);
  bpf_program__set_autoload(programs.pt_exit, !config.all_tasks);
  bpf_program__set_autoload(programs.pt_rename, !config.all_tasks || config.per_thread);
  bpf_program__set_autoload(programs.pt_sample, setup.sampling);
}

void TallyProgram::attach_hooks() {
  if (const int result = tally_bpf__attach(skeleton_.get()); result != 0)
    throw Unavailable("cannot attach to the scheduler's tracepoints: " + describe_errno(-result),
                      result == -EPERM ? kRightsHint : "");
  // Only recent kernels have this tracepoint.
  skeleton_->links.pt_resume = bpf_program__attach(skeleton_->progs.pt_resume);
}

void TallyProgram::attach_to_sampler(int event_fd) const {
  check(ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(skeleton_->progs.pt_sample)),
        "cannot attach the BPF program to an event");
}

void TallyProgram::set_counter(std::size_t event, Cpu cpu, int event_fd) const {
  const auto slot =
      static_cast<std::uint32_t>(static_cast<std::size_t>(raw(cpu)) * events_ + event);
  check(bpf_map_update_elem(bpf_map__fd(skeleton_->maps.counters), &slot, &event_fd, BPF_ANY),
        "cannot hand a counter to the BPF programs");
}

void TallyProgram::add_event_id(EventId id, std::size_t event) const {
  const auto index = static_cast<std::uint32_t>(event);
  check(bpf_map_update_elem(bpf_map__fd(skeleton_->maps.event_ids), &id, &index, BPF_ANY),
        "cannot hand an event's id to the BPF programs");
}

bool TallyProgram::mark_target(Tid tid) {
  const auto number = static_cast<std::uint32_t>(raw(tid)) % PT_TID_LIMIT;
  auto* words = reinterpret_cast<std::uint64_t*>(targets_->bytes().data());
  const std::uint64_t bit = std::uint64_t{1} << (number % 64);
  return (__atomic_fetch_or(&words[number / 64], bit, __ATOMIC_SEQ_CST) & bit) == 0;
}

void TallyProgram::clear_targets() {
  std::fill(targets_->bytes().begin(), targets_->bytes().end(), std::byte{0});
}

void TallyProgram::set_launched(Tid tid) {
  skeleton_->bss->launched_tid = raw(tid);
}

void TallyProgram::set_groups_enabled(bool enabled) {
  __atomic_store_n(&skeleton_->bss->groups_enabled, enabled, __ATOMIC_SEQ_CST);
}

void TallyProgram::arm_exit_probe(Tid tid) {
  __atomic_store_n(&skeleton_->bss->exit_probe_tid, raw(tid), __ATOMIC_SEQ_CST);
}

pt_exit_probe TallyProgram::exit_probe() const {
  return static_cast<pt_exit_probe>(__atomic_load_n(&skeleton_->bss->exit_probe, __ATOMIC_SEQ_CST));
}

bool TallyProgram::ask(Cpu cpu, pt_request request) const {
  const std::uint64_t argument = request;
  bpf_test_run_opts run;
  std::memset(&run, 0, sizeof run);  // libbpf wants the padding clear, too
  run.sz = sizeof run;
  run.ctx_in = &argument;
  run.ctx_size_in = sizeof argument;
  if (cpu != kAnyCpu) {
    run.flags = BPF_F_TEST_RUN_ON_CPU;
    run.cpu = static_cast<std::uint32_t>(raw(cpu));
  }

  // The program is busy only if it interrupted another, which ends within microseconds.
  const std::uint64_t deadline = now_ns() + 5 * kNsPerSecond;
  do {
    const int result = bpf_prog_test_run_opts(bpf_program__fd(skeleton_->progs.pt_control), &run);
    if (result == -ENXIO) return false;
    check(result, "cannot run the BPF control program");
    if (run.retval == PT_DONE) return true;
  } while (now_ns() < deadline);
  throw Error(fmt::format("the BPF programs on CPU {} stay busy", raw(cpu)), "sample less often");
}

void TallyProgram::for_each_row(
    const std::function<void(const pt_row_key&, RowBanks)>& visit) const {
  read_hash(skeleton_->maps.rows, [&](const void* key, const void* value) {
    visit(*static_cast<const pt_row_key*>(key), {static_cast<const pt_banks*>(value), events_});
  });
}

void TallyProgram::for_each_thread(const std::function<void(const pt_label&)>& visit) const {
  static_assert(offsetof(pt_thread, label) == 0);
  read_hash(skeleton_->maps.threads, [&](const void* /*key*/, const void* value) {
    visit(*static_cast<const pt_label*>(value));
  });
}

void TallyProgram::for_each_cpu(const std::function<void(const pt_cpu&)>& visit) const {
  const std::uint32_t only = 0;
  std::vector<pt_cpu> states(static_cast<std::size_t>(libbpf_num_possible_cpus()));
  check(bpf_map_lookup_elem(bpf_map__fd(skeleton_->maps.cpus), &only, states.data()),
        "cannot read the BPF totals");
  for (const pt_cpu& state : states) visit(state);
}

std::uint64_t TallyProgram::skipped_hooks() const {
  std::uint64_t skipped = 0;
  for (const bpf_program* hook : {skeleton_->progs.pt_exit, skeleton_->progs.pt_rename}) {
    bpf_prog_info info;
    std::memset(&info, 0, sizeof info);
    std::uint32_t size = sizeof info;
    if (bpf_program__autoload(hook) &&
        bpf_obj_get_info_by_fd(bpf_program__fd(hook), &info, &size) == 0)
      skipped += info.recursion_misses;
  }
  return skipped;
}

}  // namespace perftally
