// Compares the samples that BPF took with those that it passed on to the perf ring buffer. They are
// the same samples, so their numbers and weights must be equal unless one side reports a loss.
#include <fmt/core.h>

#include "base/strings.h"
#include "base/wide.h"
#include "commands/check/live/compare_counts.h"

namespace perftally {
namespace {

// Both sides' samples, summed over all threads that had one tid.
struct SampleSides {
  Comm comm;
  std::uint64_t count = 0;
  std::uint64_t bpf = 0;
  std::uint64_t ring = 0;
  Weights bpf_weights;
  Weights ring_weights;
};

// Returns an empty result for a dummy event, which the decoder leaves out.
const EventResult& decoded_event(const CheckInputs& inputs, const EventResult& event) {
  static const EventResult none;
  for (const EventResult& other : inputs.decoded.events)
    if (other.info.column == event.info.column) return other;
  return none;
}

std::map<Tid, SampleSides> gather_samples(const CheckInputs& inputs, const EventResult& event) {
  const std::size_t column = *event.info.column;
  std::map<Tid, SampleSides> all;
  const Rows& rows = inputs.bpf.rows;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    SampleSides& sides = all[rows.label(row).tid];
    sides.comm = rows.label(row).tid == Tid{0} ? Comm("swapper") : rows.label(row).comm;
    sides.count += rows.cells(row)[column].count;
    sides.bpf += rows.cells(row)[column].samples;
    if (const Weights* weights = inputs.bpf.weights(row, event)) sides.bpf_weights += *weights;
  }
  for (const auto& [serial, instance] : inputs.history.instances())
    if (instance.cells[column].samples > 0)
      all[instance.thread.tid].ring += instance.cells[column].samples;
  const EventResult& decoded = decoded_event(inputs, event);
  for (std::size_t row = 0; row < inputs.decoded.rows.size(); ++row)
    if (const Weights* weights = inputs.decoded.weights(row, decoded))
      all[inputs.decoded.rows.label(row).tid].ring_weights += *weights;
  return all;
}

std::string weights_text(const Histogram& weights) {
  if (weights.count() == 0) return "none";
  return fmt::format("{} from {} to {} with a sum of {}", grouped(weights.count()),
                     grouped(weights.min()), grouped(weights.max()), grouped(weights.sum()));
}

void compare_weights(const EventResult& event, std::optional<Tid> tid, const Weights& bpf,
                     const Weights& ring, CheckResult& result) {
  for (std::size_t field = 0; field < kWeightFields.size(); ++field) {
    const Histogram& ours = bpf.fields[field];
    const Histogram& theirs = ring.fields[field];
    if (ours == theirs) continue;
    const bool too_wide = field == 0 && std::max(ours.max(), theirs.max()) > UINT32_MAX;
    const std::string message =
        fmt::format("of {}, BPF has {}, but the decoded samples have {}{}", kWeightFields[field],
                    weights_text(ours), weights_text(theirs),
                    too_wide ? "; one side likely reads the weight's three fields as 64 bits" : "");
    result.findings.push_back(
        {"weights", event.info.name, tid, {}, message, distance(ours.sum(), theirs.sum())});
    return;
  }
}

Finding sample_finding(const EventResult& event, std::optional<Tid> tid, std::uint64_t bpf,
                       std::uint64_t ring) {
  const std::string message = fmt::format("BPF took {}, but the ring buffer has {}",
                                          count_of(bpf, "sample"), grouped(ring));
  return {"samples", event.info.name, tid, {}, message, distance(bpf, ring)};
}

void list_threads(const EventResult& event, const std::map<Tid, SampleSides>& all,
                  CheckResult& result) {
  const std::size_t first = result.comparisons.size();
  for (const auto& [tid, sides] : all)
    if (sides.bpf + sides.ring > 0)
      result.comparisons.push_back(
          {event.info.name, tid, sides.comm, {}, sides.count, {}, {}, sides.bpf, sides.ring});
  result.sort_comparisons_from(first);
}

}  // namespace

void compare_samples(const CheckInputs& inputs, const EventResult& event, CheckResult& result) {
  std::map<Tid, SampleSides> all = gather_samples(inputs, event);
  if (!inputs.kernel.per_task) list_threads(event, all, result);
  std::uint64_t in_rows = 0;
  std::uint64_t in_ring = 0;
  for (const auto& [tid, sides] : all) {
    in_rows += sides.bpf;
    in_ring += sides.ring;
  }
  const std::uint64_t taken = event.total.samples;
  const std::uint64_t lost = saturating_sub(taken, in_ring);
  if (in_ring > taken || lost > inputs.lost_records())
    result.findings.push_back(sample_finding(event, std::nullopt, taken, in_ring));

  // A sample has no tid if its thread is being reaped, and BPF may have no row for a thread.
  const std::uint64_t without_tid = all[kAnyTask].ring;
  const std::uint64_t without_row = saturating_sub(taken, in_rows);
  std::uint64_t may_lack = lost + without_tid;
  std::uint64_t may_exceed = without_row;
  all.erase(kAnyTask);
  const bool same_samples = lost + without_tid + without_row + inputs.bpf.losses.weights == 0;
  for (const auto& [tid, sides] : all) {
    std::uint64_t& allowance = sides.bpf > sides.ring ? may_lack : may_exceed;
    const std::uint64_t difference = distance(sides.bpf, sides.ring);
    if (difference > allowance)
      result.findings.push_back(sample_finding(event, tid, sides.bpf, sides.ring));
    allowance -= std::min(allowance, difference);
    if (difference == 0 && same_samples)
      compare_weights(event, tid, sides.bpf_weights, sides.ring_weights, result);
  }
  if (taken == in_ring)
    compare_weights(event, std::nullopt, event.weights.value_or(EventWeights()).all,
                    decoded_event(inputs, event).weights.value_or(EventWeights()).all, result);
}

}  // namespace perftally
