#include "engine/weight_reader.h"

namespace perftally {

Thread to_thread(const pt_label& label) {
  return {.serial = ThreadSerial{label.serial},
          .process_birth = label.process_birth_ns,
          .pid = Pid{label.pid},
          .tid = Tid{label.tid},
          .comm = Comm({label.comm.text, PT_COMM_SIZE}),
          .process_comm = Comm({label.process_comm.text, PT_COMM_SIZE})};
}

void take_weights(TallyProgram& program, unsigned bank, Ledger& ledger) {
  program.take_buckets(bank, [&](const pt_bucket_key& key, const pt_bucket& bucket) {
    Weights weights;
    weights.fields.at(key.field).add(key.bucket, bucket.weights);
    const Tally sampled{.count = bucket.periods,
                        .samples = key.field == 0 ? bucket.weights.count : 0};
    ledger.add_weights(to_thread(bucket.label), Cpu{key.row.cpu}, key.event, MemoryLevel{key.level},
                       weights, sampled);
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
