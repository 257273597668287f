#include "symbols/symbolizer.h"

#include <fmt/core.h>

#include "base/clock.h"
#include "base/strings.h"
#include "host/tasks.h"
#include "symbols/files/recorded_files.h"
#include "symbols/kernel/kernel_symbols.h"
#include "symbols/pending_addresses.h"
#include "symbols/process/mapping_prefetcher.h"
#include "symbols/unwind/unwinder.h"

namespace perftally {
namespace {

// Each time this much more memory has been requested, the tables of exited processes are freed. A
// process is remembered for a few seconds after its exit, so that takes several rounds.
constexpr std::uint64_t kMaxReclaimStepBytes = 16 << 20;
constexpr std::uint64_t kReclaimPeriodNs = kNsPerSecond;
constexpr int kReclaimRounds = 8;
// For this long after a comparison with /proc, a process is assumed to have no unreported mapping.
constexpr std::uint64_t kComparePeriodNs = 20 * kNsPerMs;

// Returns "a, b, c and 2 more files", with the files that have the most locations first.
std::string format_top_files(const std::map<std::string, std::size_t>& files) {
  constexpr std::size_t kMaxListed = 3;
  std::vector<std::pair<std::string, std::size_t>> sorted(files.begin(), files.end());
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  std::vector<std::string> paths;
  for (std::size_t i = 0; i < std::min(kMaxListed, sorted.size()); ++i)
    paths.push_back(sorted[i].first);
  if (paths.size() == sorted.size()) return join(paths, ", ");
  return join(paths, ", ") + " and " + count_of(sorted.size() - paths.size(), "more file");
}

}  // namespace

class Symbolizer::Parts {
 public:
  Parts(Options options, Messages messages)
      : options_(std::move(options)),
        messages_(std::move(messages)),
        budgets_(options_.symbolize_options.max_bytes),
        kernel_(std::make_shared<KernelSymbols>(options_, messages_)),
        empty_jit_map_(
            std::make_shared<JitMap>(std::nullopt, JitMap::Options(), budgets_, messages_)),
        processes_(budgets_),
        pending_(std::in_place, budgets_) {
    if (options_.recorded == nullptr)
      live_.emplace(options_.symbolize_options, budgets_, messages_);
    else
      recorded_.emplace(*options_.recorded, options_.symbolize_options, budgets_,
                        [this] { return kernel_->is_running(); });
  }

  void add_running_process(Pid pid) {
    if (!live_) return;
    live_->jit_maps().set_before_samples(true);
    read_process(pid);
    live_->jit_maps().set_before_samples(false);
  }

  void add_running_processes() {
    if (!live_) return;
    live_->jit_maps().poll_rarely();
    live_->files().prefer_partial_tables();
    live_->files().set_copying(false);
    for (const Pid pid : all_processes()) add_running_process(pid);
    live_->files().set_copying(true);
  }

  void expect_stack_copies() {
    if (live_) live_->files().enable_cfi_copies();
  }

  void expect_missing_records() { expects_missing_records_ = live_.has_value(); }

  void advance(std::uint64_t time_ns) {
    processes_.advance(time_ns);
    sample_time_.first_ns = time_ns;
  }

  std::uint64_t next_poll_ns() {
    if (!live_) return UINT64_MAX;
    const std::uint64_t requested =
        budgets_.files.requested() + budgets_.tables.requested() + budgets_.jit.requested();
    if (requested - requested_before_ >
        std::min(kMaxReclaimStepBytes, budgets_.files.limit() / 2)) {
      requested_before_ = requested;
      reclaim_rounds_left_ = kReclaimRounds;
    }
    return std::min({live_->files().next_poll_ns(), live_->jit_maps().next_poll_ns(),
                     reclaim_rounds_left_ > 0 ? next_reclaim_ns_ : UINT64_MAX});
  }

  bool poll(std::uint64_t due_ns, const std::function<void(Pid)>& before_jit_poll) {
    if (!live_ || next_poll_ns() > due_ns) return false;
    live_->jit_maps().poll(due_ns, before_jit_poll);
    live_->files().poll(due_ns);
    if (reclaim_rounds_left_ == 0 || next_reclaim_ns_ > due_ns) return false;
    --reclaim_rounds_left_;
    next_reclaim_ns_ = kernel_now_ns() + kReclaimPeriodNs;
    live_->files().sweep(
        [this](const Binary& binary) { return pending_->has_addresses_in(binary); });
    pending_->symbolize_unreferenced();
    return true;
  }

  void prefetch(const Record& record) {
    if (live_) live_->prefetch(record);
  }

  void apply_record(const Record& record) {
    processes_.advance(record.time_ns);
    if (std::holds_alternative<SampleRecord>(record.body)) return;
    MappingPrefetcher::Prefetched prefetched =
        live_ ? live_->take(record) : MappingPrefetcher::Prefetched();
    if (const auto* mapping = std::get_if<MappingRecord>(&record.body)) {
      if (mapping->in_kernel) return kernel_->add(*mapping);
      Process& process = processes_[record.pid];
      processes_.map(process, *mapping, live_ ? prefetched.binary : recorded_->binary_of(*mapping));
      if (!process.jit) process.jit = std::move(prefetched.jit);
    } else if (const auto* fork = std::get_if<ForkRecord>(&record.body)) {
      Process& process = processes_.fork(record, *fork);
      if (!process.jit) process.jit = std::move(prefetched.jit);
    } else if (const auto* comm = std::get_if<CommRecord>(&record.body)) {
      if (comm->is_exec) processes_.exec(record);
    } else if (std::holds_alternative<ExitRecord>(record.body)) {
      processes_.exit(record);
    } else if (live_ && std::holds_alternative<LostRecord>(record.body)) {
      processes_.clear();
    }
  }

  std::span<const LocationId> locate(Pid pid, const RawStack& stack, std::uint64_t last_ns) {
    sample_time_.last_ns = std::max(sample_time_.first_ns, last_ns);
    located_.clear();
    for (std::size_t i = 0; i < stack.kernel.size(); ++i) {
      const std::uint64_t address = stack.kernel[i] - (i == 0 ? 0 : 1);
      add_frame(kernel_->source_of(address), address);
    }
    if (!stack.user.empty() || (stack.state != nullptr && !stack.state->registers.empty()))
      add_user_frames(pid, stack);
    if (located_.empty()) add_unknown_frame();
    return located_;
  }

  LocationTable symbolize_pending() {
    LocationTableBuilder builder = pending_->symbolize_all();
    pending_.emplace(budgets_);
    budgets_.warn_of_rejections(messages_);
    if (live_) live_->sweep(processes_);
    if (!builder.missing_files.empty() && !std::exchange(has_warned_of_missing_, true))
      messages_.warn(fmt::format(
          "functions have no names in {}: {}", format_top_files(builder.missing_files),
          live_ ? "the file that was mapped was deleted or changed, or could not be read"
                : "this machine lacks the version that was recorded; pass its directory to "
                  "--debug-dir, or unpack the recording's `perf archive` into ~/.debug"));
    return std::move(builder.code);
  }

  void close_files() {
    if (!live_) return;
    live_->files().close_all();
    live_->jit_maps().forget_all();
  }

 private:
  void read_process(Pid pid) {
    if (!live_->read_process(pid, processes_)) processes_.end(pid);
  }

  Process& sampled_process(Pid pid) {
    Process* process = processes_.find(pid);
    if (process == nullptr) {
      process = &processes_[pid];
      processes_.end(pid);
    }
    if (live_ && !process->is_complete) read_process(pid);
    if (expects_missing_records_ && sample_time_.last_ns > process->compared_ns + kComparePeriodNs)
      live_->compare_with_proc(pid, processes_);
    process->was_sampled = true;
    return *process;
  }

  void add_user_frames(Pid pid, const RawStack& stack) {
    Process& process = sampled_process(pid);
    unwound_.clear();
    if (stack.state != nullptr)
      unwind(
          *stack.state, process.space, live_ ? std::string_view() : options_.recorded->architecture,
          [&]() -> JitMap& { return jit_of(pid, process); }, unwound_);
    // The sample's own address is exact, even if its registers are those of a later interrupt.
    if (!unwound_.empty() && stack.kernel.empty() && !stack.user.empty())
      unwound_.front() = stack.user.front();
    for (const std::uint64_t address : unwound_) add_user_frame(pid, process, address);
    for (std::size_t i = 0; unwound_.empty() && i < stack.user.size(); ++i)
      add_user_frame(pid, process, stack.user[i] - (i == 0 ? 0 : 1));
  }

  void add_user_frame(Pid pid, Process& process, std::uint64_t address) {
    const Region* region = process.space.find(address);
    if (region == nullptr) return add_unknown_frame();
    if (region->binary) return add_frame(*region->binary, address + region->to_offset);
    JitMap& jit = jit_of(pid, process);
    const std::optional<std::uint64_t> offset = jit.offset_of(address, sample_time_);
    if (!offset) return add_unknown_frame();
    add_frame(jit, *offset);
  }

  JitMap& jit_of(Pid pid, Process& process) {
    if (!process.jit && live_) process.jit = live_->jit_of(pid, leader_of(pid));
    if (!process.jit && !live_)
      process.jit = std::make_shared<JitMap>(
          PerfMapFile::of_recorded(pid), JitMap::Options{.is_live = false}, budgets_, messages_);
    return process.jit ? *process.jit : *empty_jit_map_;
  }

  void add_frame(SymbolSource& source, std::uint64_t offset) {
    const std::optional<LocationId> location = pending_->add(source, offset);
    if (!location) return add_unknown_frame();
    located_.push_back(*location);
  }

  void add_unknown_frame() {
    const LocationId unknown = pending_->unknown();
    if (located_.empty() || located_.back() != unknown) located_.push_back(unknown);
  }

  Options options_;
  Messages messages_;
  MemoryBudgets budgets_;
  std::shared_ptr<KernelSymbols> kernel_;
  // Used for the processes whose own JIT map does not fit into the budget.
  std::shared_ptr<JitMap> empty_jit_map_;
  // One of these two is set.
  std::optional<MappingPrefetcher> live_;
  std::optional<RecordedFiles> recorded_;
  ProcessTable processes_;
  // Always set.
  std::optional<PendingAddresses> pending_;
  TimeRange sample_time_;
  std::uint64_t requested_before_ = 0;
  std::uint64_t next_reclaim_ns_ = 0;
  int reclaim_rounds_left_ = 0;
  std::vector<std::uint64_t> unwound_;
  std::vector<LocationId> located_;
  bool expects_missing_records_ = false;
  bool has_warned_of_missing_ = false;
};

Symbolizer::Symbolizer(Options options, Messages messages)
    : parts_(std::make_unique<Parts>(std::move(options), std::move(messages))) {}

Symbolizer::~Symbolizer() = default;

void Symbolizer::add_running_process(Pid pid) {
  if (!is_disabled_) parts_->add_running_process(pid);
}

void Symbolizer::add_running_processes() {
  parts_->add_running_processes();
}

void Symbolizer::prefetch(const Record& record) {
  if (!is_disabled_) parts_->prefetch(record);
}

void Symbolizer::apply_record(const Record& record) {
  if (!is_disabled_) parts_->apply_record(record);
}

void Symbolizer::expect_stack_copies() {
  parts_->expect_stack_copies();
}

void Symbolizer::expect_missing_records() {
  parts_->expect_missing_records();
}

void Symbolizer::advance(std::uint64_t time_ns) {
  if (!is_disabled_) parts_->advance(time_ns);
}

std::uint64_t Symbolizer::next_poll_ns() {
  return is_disabled_ ? UINT64_MAX : parts_->next_poll_ns();
}

bool Symbolizer::poll(std::uint64_t due_ns, const std::function<void(Pid)>& before_jit_poll) {
  return !is_disabled_ && parts_->poll(due_ns, before_jit_poll);
}

std::span<const LocationId> Symbolizer::locate(Pid pid, const RawStack& stack,
                                               std::uint64_t last_ns) {
  return parts_->locate(pid, is_disabled_ ? RawStack() : stack, last_ns);
}

void Symbolizer::close_files() {
  parts_->close_files();
}

void Symbolizer::disable() {
  is_disabled_ = true;
  close_files();
}

LocationTable Symbolizer::symbolize_pending() {
  return parts_->symbolize_pending();
}

}  // namespace perftally
