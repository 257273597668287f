#include "loader/tally_setup.h"

#include <algorithm>
#include <bit>

#include "loader/object.h"
#include "loader/skeletons.h"

namespace perftally {
namespace {

constexpr std::uint32_t kMiB = 1024 * 1024;

// The ring buffer must hold the rows of the threads that exit while the reader waits for a CPU.
std::uint32_t ring_size(const pt_config& config) {
  // Without per-thread rows it carries only wake-ups, and a large one takes milliseconds to create.
  if (!config.per_thread) return kMiB / 4;
  return std::bit_ceil(std::clamp(config.cpus / 2, 4U, 64U)) * kMiB;
}

std::uint32_t counted_cpus(const TallySetup& setup) {
  return std::max(possible_cpus() - setup.excluded_cpus, 1U);
}

std::uint32_t max_rows(const TallySetup& setup) {
  if (!setup.config.per_thread) return possible_cpus();
  // Few threads visit every CPU of a large machine, and each slot costs 16 bytes even when empty.
  constexpr std::uint32_t kCpusPerThread = 16;
  return setup.max_threads *
         (setup.config.by_cpu ? std::min(counted_cpus(setup), kCpusPerThread) : 1);
}

std::uint32_t max_unread_stacks(const TallySetup& setup) {
  constexpr std::uint64_t kDefaultEntries = 65536;
  std::uint64_t entries = kDefaultEntries;
  // A preallocated entry takes 2 kB even if unused, so keep only enough for two seconds of samples.
  if (setup.excluded_cpus > 0)
    entries = std::clamp(2 * setup.samples_per_second * counted_cpus(setup), kDefaultEntries / 32,
                         kDefaultEntries);
  entries = std::max(entries, entries * setup.max_stacks / (16 * kDefaultEntries));
  return static_cast<std::uint32_t>(std::clamp<std::uint64_t>(setup.max_stacks, 1, entries));
}

void configure_weights(tally_bpf& skeleton, std::uint32_t max_threads) {
  pt_config& config = skeleton.rodata->config;
  std::uint8_t weighted_events = 0;
  for (std::size_t event = 0; event < config.events; ++event)
    if (((config.keeps_weights >> event) & 1U) != 0) config.weight_rank[event] = weighted_events++;

  // This map is preallocated, because samples arrive in an NMI. The reader is woken when it is a
  // quarter full, and must empty it before the rest fills.
  const std::uint32_t wanted = 2 * max_threads * std::clamp(config.cpus / 16, 1U, 4U);
  const std::uint32_t buckets = weighted_events == 0 ? 1 : std::clamp(wanted, 1024U, kMiB);
  config.buckets_watermark = buckets / 4;
  bpf_map__set_max_entries(skeleton.maps.row_buckets, buckets);
  bpf_map__set_max_entries(skeleton.maps.histograms,
                           std::max(pt_histogram_index(weighted_events, 0, 0), 1U));
}

// The stack maps need to hold only the entries that are added between two reads.
void configure_stacks(tally_bpf& skeleton, const TallySetup& setup) {
  constexpr std::uint32_t kEntriesOfCpu = 2048;
  pt_config& config = skeleton.rodata->config;
  const std::uint32_t entries = max_unread_stacks(setup);
  // The watermark bounds the memory that a steady profile takes, in the maps and in the reader.
  config.stacks_watermark = std::clamp(entries / 4, 1U, kEntriesOfCpu * config.cpus);
  for (bpf_map* map : {skeleton.maps.short_stacks, skeleton.maps.deep_stacks}) {
    bpf_map__set_max_entries(map, config.stack_frames > 0 ? entries : 1);
    bpf_map__set_value_size(map, static_cast<std::uint32_t>(offsetof(pt_stack, shares) +
                                                            config.events * sizeof(pt_share)));
  }
  bpf_map__set_max_entries(skeleton.maps.ring_heads, config.cpus);
  skeleton.rodata->perf_event_max_stack = setup.perf_event_max_stack;
}

}  // namespace

void configure(tally_bpf& skeleton, const TallySetup& setup) {
  pt_config& config = skeleton.rodata->config;
  config = setup.config;
  config.cpus = possible_cpus();
  config.has_times_helper = config.multiplexed == 0 || has_times_helper();
  config.ring_wakeup_bytes = ring_size(config) / 8;

  const auto& maps = skeleton.maps;
  const auto inherited = static_cast<std::uint32_t>(std::popcount(config.inherited));
  const std::size_t members = inherited > 0 || config.stack_frames > 0 ? config.events : 0;
  if (config.all_tasks) bpf_map__set_max_entries(maps.targets, 1);
  bpf_map__set_max_entries(maps.threads, setup.max_threads);
  bpf_map__set_value_size(maps.threads, static_cast<std::uint32_t>(offsetof(pt_thread, members) +
                                                                   members * sizeof(pt_member)));
  bpf_map__set_max_entries(maps.rows, max_rows(setup));
  bpf_map__set_value_size(maps.rows, static_cast<std::uint32_t>(config.events * sizeof(pt_banks)));
  bpf_map__set_max_entries(maps.last_values, std::max(setup.max_threads * inherited, 1U));
  // All of a thread's entries are created at once, and a map that is not preallocated keeps only
  // four in reserve.
  if (inherited > 4) bpf_map__set_map_flags(maps.last_values, 0);
  bpf_map__set_max_entries(maps.event_ids, std::max(setup.max_event_ids, 1U));
  bpf_map__set_max_entries(maps.cgroups, config.by_cgroup || config.in_cgroups
                                             ? setup.max_threads + 2 * PT_CGROUPS_WATERMARK
                                             : 1);
  bpf_map__set_max_entries(maps.target_cgroups, std::max(setup.target_cgroups, 1U));
  bpf_map__set_max_entries(maps.counters, pt_counter_slot(config.events, config.cpus, 0) + 1);
  bpf_map__set_max_entries(maps.switch_rates, config.cpus);
  bpf_map__set_max_entries(maps.closed_rows, ring_size(config));
  configure_weights(skeleton, setup.max_threads);
  configure_stacks(skeleton, setup);
  // Preallocating would save only 0.4 us for each new thread, so it is not the default. It takes 13
  // MB for three events at the default --max-threads, and 4 to 135 MB for stacks. The cgroups map
  // is never preallocated: it would take 33 MB, and its entries are seldom freed.
  if (setup.excluded_cpus > 0)
    for (bpf_map* map :
         {maps.threads, maps.rows, maps.last_values, maps.short_stacks, maps.deep_stacks})
      bpf_map__set_map_flags(map, 0);

  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, skeleton.obj) bpf_program__set_autoload(program, false);
}

std::vector<const bpf_program*> programs_in_use(const tally_bpf& skeleton) {
  const pt_config& config = skeleton.rodata->config;
  const auto& all = skeleton.progs;
  std::vector<const bpf_program*> used{all.pt_switch, all.pt_control};
  if (!config.all_tasks) used.push_back(all.pt_exit);
  if (!config.all_tasks || config.per_thread) used.push_back(all.pt_rename);
  if (!config.all_tasks) used.push_back(all.pt_wakeup_new);
  if (config.watches_execs) used.push_back(all.pt_exec);
  used.push_back(all.pt_switch_done);
  if (config.by_cgroup || config.in_cgroups)
    used.insert(used.end(), {all.pt_cgroup_move, all.pt_cgroup_rmdir});
  if (config.sampling) used.insert(used.begin(), all.pt_sample);
  return used;
}

}  // namespace perftally
