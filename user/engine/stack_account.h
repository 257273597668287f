// Adds the stacks of sample records to a ledger, after a SampleAccount has worked out their gains.
#pragma once

#include "model/records/sample_account.h"
#include "symbols/symbolizer.h"

namespace perftally {

// Only the place of the sample itself.
RawStack leaf_of(const RawStack& stack);

class StackAccount {
 public:
  StackAccount(Ledger& ledger, Symbolizer& symbolizer, bool with_callers)
      : ledger_(ledger), symbolizer_(symbolizer), with_callers_(with_callers) {}

  // The symbolizer must have followed the records before this one. Takes records of any kind.
  void consume(const Record& record, const SampleAccount::Outcome& outcome);

  // Samples whose user half the kernel put off to a record of its own, which is not read.
  std::uint64_t deferred() const { return deferred_; }

 private:
  // It holds until the next call.
  RawStack stack_of(const SampleRecord& sample);
  std::span<const std::uint64_t> starting_at(std::uint64_t address,
                                             std::span<const std::uint64_t> frames);

  Ledger& ledger_;
  Symbolizer& symbolizer_;
  bool with_callers_;
  std::vector<std::uint64_t> frames_;
  std::vector<StackShare> shares_;
  std::uint64_t deferred_ = 0;
};

}  // namespace perftally
