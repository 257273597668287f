#include "engine/bpf/weight_reader.h"

namespace perftally {

void take_weights(TallyProgram& program, unsigned bank, LabelReader& labels, Ledger& ledger) {
  program.take_buckets(bank, [&](const pt_bucket_key& key, const pt_bucket& bucket) {
    Weights weights;
    weights.fields.at(key.field).add(key.bucket, bucket.weights);
    const Tally sampled{.count = bucket.periods,
                        .samples = key.field == 0 ? bucket.weights.count : 0};
    if (const auto thread = labels.thread_of(bucket.label))
      ledger.add_weights(*thread, Cpu{key.row.cpu}, key.event, MemoryLevel{key.level}, weights,
                         sampled);
  });
  program.take_histograms(bank,
                          [&](std::size_t event, std::size_t field, const pt_histogram& of_cpu) {
                            Weights weights;
                            for (std::uint32_t index = 0; index < PT_BUCKETS; ++index)
                              weights.fields.at(field).add(index, of_cpu.buckets[index]);
                            ledger.add_total_weights(event, weights);
                          });
}

}  // namespace perftally
