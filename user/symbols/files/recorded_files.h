// Finds the files that a recording speaks of, if this machine has the same ones.
#pragma once

#include "symbols/elf/binary.h"
#include "symbols/symbolizer.h"

namespace perftally {

class RecordedFiles {
 public:
  // `is_same_kernel` is asked late, when the recording has told all that it will.
  RecordedFiles(const RecordedMachine& machine, const Naming& naming, MemoryBudgets& budgets,
                std::function<bool()> is_same_kernel);
  ~RecordedFiles();

  // Null if the mapping holds JIT code. No file is opened yet.
  std::shared_ptr<Binary> binary_of(const MappingRecord& mapping);

 private:
  class Source;
  struct Version {
    MappingRecord mapping;
    std::shared_ptr<Binary> binary;
  };

  const RecordedMachine& machine_;
  const Naming& naming_;
  MemoryBudgets& budgets_;
  std::function<bool()> is_same_kernel_;
  std::map<std::string, std::vector<Version>> versions_;
};

}  // namespace perftally
