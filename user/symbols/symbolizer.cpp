#include "symbols/symbolizer.h"

#include <fmt/core.h>

#include "base/strings.h"
#include "host/tasks.h"
#include "symbols/foresight.h"
#include "symbols/kernel_code.h"
#include "symbols/places.h"
#include "symbols/recorded_files.h"
#include "symbols/unwinder.h"

namespace perftally {
namespace {

class Nowhere : public Origin {
 public:
  std::vector<Location> name(std::span<const std::uint64_t> offsets, CodeDraft& draft) override {
    const ModuleId module = draft.shared_module({Module::Kind::kUnknown, "[unknown]"});
    return {offsets.size(), draft.location(module, 0, "")};
  }
};

// "a, b, c and 2 more files", by their numbers of locations.
std::string list_foremost(const std::map<std::string, std::size_t>& files) {
  constexpr std::size_t kMostListed = 3;
  std::vector<std::pair<std::string, std::size_t>> sorted(files.begin(), files.end());
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const auto& a, const auto& b) { return a.second > b.second; });
  std::vector<std::string> paths;
  for (std::size_t i = 0; i < std::min(kMostListed, sorted.size()); ++i)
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
        kernel_(std::make_shared<KernelCode>(options_, messages_)) {
    if (options_.recorded == nullptr)
      live_.emplace(options_.naming, messages_);
    else
      recorded_.emplace(*options_.recorded, options_.naming,
                        [this] { return kernel_->is_running(); });
  }

  void adopt(Pid pid) {
    if (live_ && !live_->read_process(pid, processes_[pid])) processes_.end(pid);
  }

  void adopt_all() {
    if (!live_) return;
    live_->files().prefer_excerpts();
    live_->files().set_copying(false);
    for (const Pid pid : all_processes()) adopt(pid);
    live_->files().set_copying(true);
  }

  void foresee(const Record& record) {
    if (live_) live_->foresee(record);
  }

  void follow(const Record& record) {
    processes_.advance(record.time_ns);
    if (std::holds_alternative<SampleRecord>(record.body)) return;
    Foresight::Finding finding = live_ ? live_->take(record) : Foresight::Finding();
    if (const auto* mapping = std::get_if<MappingRecord>(&record.body)) {
      if (mapping->in_kernel) return kernel_->add(*mapping);
      Process& process = processes_[record.pid];
      process.space.map(*mapping, live_ ? finding.binary : recorded_->binary_of(*mapping));
      if (!process.jit) process.jit = std::move(finding.jit);
    } else if (const auto* fork = std::get_if<ForkRecord>(&record.body)) {
      Process& process = processes_.fork(record, *fork);
      if (!process.jit) process.jit = std::move(finding.jit);
    } else if (const auto* comm = std::get_if<CommRecord>(&record.body)) {
      if (comm->is_exec) processes_.exec(record);
    } else if (std::holds_alternative<ExitRecord>(record.body)) {
      const Process* ended = processes_.exit(record);
      if (live_ && ended != nullptr && ended->jit) ended->jit->set_end(record.time_ns);
    } else if (live_ && std::holds_alternative<LostRecord>(record.body)) {
      processes_.clear();
    }
  }

  std::span<const LocationId> locate(Pid pid, const RawStack& stack) {
    located_.clear();
    for (std::size_t i = 0; i < stack.kernel.size(); ++i) {
      const std::uint64_t address = stack.kernel[i] - (i == 0 ? 0 : 1);
      located_.push_back(places_.add(kernel_->origin_of(address), address));
    }
    if (!stack.user.empty() || (stack.state != nullptr && !stack.state->registers.empty()))
      add_user_frames(pid, stack);
    if (located_.empty()) add_unknown_frame();
    return located_;
  }

  Code take_code() {
    CodeDraft draft;
    std::exchange(places_, {}).name_all(draft);
    if (live_) live_->sweep(processes_);
    if (!draft.missing_files.empty() && !std::exchange(has_told_missing_, true))
      messages_.warn(fmt::format(
          "functions have no names in {}: {}", list_foremost(draft.missing_files),
          live_ ? "the file that was mapped had gone or changed, or could not be read"
                : "this machine lacks the version that was recorded; give a folder with it to "
                  "--debug-dir, or unpack the recording's `perf archive` into ~/.debug"));
    return std::move(draft.code);
  }

 private:
  Process& sampled_process(Pid pid) {
    Process* process = processes_.find(pid);
    if (process == nullptr) {
      process = &processes_[pid];
      processes_.end(pid);
    }
    if (live_ && !process->is_complete) adopt(pid);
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
    for (const std::uint64_t address : unwound_) add_user_frame(pid, process, address);
    for (std::size_t i = 0; unwound_.empty() && i < stack.user.size(); ++i)
      add_user_frame(pid, process, stack.user[i] - (i == 0 ? 0 : 1));
  }

  void add_user_frame(Pid pid, Process& process, std::uint64_t address) {
    const Region* region = process.space.find(address);
    if (region == nullptr) return add_unknown_frame();
    if (region->binary)
      return located_.push_back(places_.add(*region->binary, address + region->to_offset));
    located_.push_back(places_.add(jit_of(pid, process), address));
  }

  JitMap& jit_of(Pid pid, Process& process) {
    if (!process.jit)
      process.jit =
          live_ ? live_->jit_of(pid, leader_of(pid)) : JitMap::of_recorded(pid, messages_);
    return *process.jit;
  }

  void add_unknown_frame() {
    const LocationId unknown = places_.add(*nowhere_, 0);
    if (located_.empty() || located_.back() != unknown) located_.push_back(unknown);
  }

  Options options_;
  Messages messages_;
  std::shared_ptr<KernelCode> kernel_;
  std::shared_ptr<Origin> nowhere_ = std::make_shared<Nowhere>();
  // One of these two is set.
  std::optional<Foresight> live_;
  std::optional<RecordedFiles> recorded_;
  Processes processes_;
  Places places_;
  std::vector<std::uint64_t> unwound_;
  std::vector<LocationId> located_;
  bool has_told_missing_ = false;
};

Symbolizer::Symbolizer(Options options, Messages messages)
    : parts_(std::make_unique<Parts>(std::move(options), std::move(messages))) {}

Symbolizer::~Symbolizer() = default;

void Symbolizer::adopt(Pid pid) {
  parts_->adopt(pid);
}

void Symbolizer::adopt_all() {
  parts_->adopt_all();
}

void Symbolizer::foresee(const Record& record) {
  parts_->foresee(record);
}

void Symbolizer::follow(const Record& record) {
  parts_->follow(record);
}

std::span<const LocationId> Symbolizer::locate(Pid pid, const RawStack& stack) {
  return parts_->locate(pid, stack);
}

Code Symbolizer::take_code() {
  return parts_->take_code();
}

}  // namespace perftally
