#include "loader/uncore_program.h"

#include <bpf/libbpf.h>

#include <cstring>

#include "base/error.h"
#include "loader/fast_load/relocator.h"
#include "loader/skeletons.h"

namespace perftally {
namespace {

template <class Value>
std::span<const Value> values_of(const Mapping& array) {
  return {reinterpret_cast<const Value*>(array.bytes().data()),
          array.bytes().size() / sizeof(Value)};
}

}  // namespace

UncoreProgram::UncoreProgram(std::span<const pt_uncore_counter> uncore_counters, std::size_t events,
                             const Messages& messages)
    : skeleton_(nullptr, uncore_bpf__destroy) {
  take_libbpf_log();
  Relocator relocator;
  const bpf_object_open_opts options = relocator.options();
  skeleton_.reset(uncore_bpf__open_opts(&options));
  if (!skeleton_) throw system_error("cannot open the BPF object", errno);

  const auto count = static_cast<std::uint32_t>(uncore_counters.size());
  skeleton_->rodata->config = {.uncore_counters = count, .has_times_helper = has_times_helper()};
  const auto& maps = skeleton_->maps;
  bpf_map__set_max_entries(maps.counters, count + possible_cpus());
  bpf_map__set_max_entries(maps.uncore_counters, count);
  bpf_map__set_max_entries(maps.die_sums, count);
  bpf_map__set_max_entries(maps.event_totals, static_cast<std::uint32_t>(events));
  relocator.read_types_for(skeleton_->obj);
  const int result = uncore_bpf__load(skeleton_.get());
  check_loaded(result, take_libbpf_log(), messages);

  counters_ = map_array(maps.uncore_counters);
  totals_ = map_array(maps.event_totals);
  std::memcpy(counters_->bytes().data(), uncore_counters.data(), uncore_counters.size_bytes());
}

void UncoreProgram::set_counter(std::size_t counter, int event_fd) const {
  put_counter(skeleton_->maps.counters, counter, event_fd);
}

bool UncoreProgram::needs_clocks() const {
  return skeleton_->rodata->config.has_times_helper == 0;
}

void UncoreProgram::set_clock(Cpu cpu, int event_fd) const {
  set_counter(uncore_counters().size() + static_cast<std::size_t>(raw(cpu)), event_fd);
}

void UncoreProgram::attach_to_tick(int event_fd) const {
  attach_to_event(bpf_program__fd(skeleton_->progs.pt_uncore_tick), event_fd);
}

void UncoreProgram::pause_ticks(bool paused) {
  __atomic_store_n(&skeleton_->bss->paused, paused, __ATOMIC_SEQ_CST);
}

void UncoreProgram::run_request(Cpu cpu, pt_uncore_request request) const {
  run_on(bpf_program__fd(skeleton_->progs.pt_uncore_flush), cpu, request);
}

std::span<const pt_uncore_counter> UncoreProgram::uncore_counters() const {
  return values_of<pt_uncore_counter>(*counters_);
}

std::span<const pt_reading> UncoreProgram::totals() const {
  return values_of<pt_reading>(*totals_);
}

void UncoreProgram::for_each_die(
    const std::function<void(const pt_die_key&, const pt_reading&)>& visit) const {
  read_hash(skeleton_->maps.die_sums, [&](const void* key, const void* value) {
    visit(*static_cast<const pt_die_key*>(key), *static_cast<const pt_reading*>(value));
  });
}

std::uint64_t UncoreProgram::failed_reads() const {
  return __atomic_load_n(&skeleton_->bss->failed_reads, __ATOMIC_SEQ_CST);
}

}  // namespace perftally
