// Finds the files that running processes map, and holds them open until they are named.
#pragma once

#include <map>

#include "model/records.h"
#include "symbols/binary.h"

namespace perftally {

class LiveFiles {
 public:
  explicit LiveFiles(const Naming& naming);
  ~LiveFiles();

  // Null if the mapping holds JIT code. `tasks` are the one that made it at that time, and then its
  // ancestors, which may have the same root folder and still be there.
  std::shared_ptr<Binary> binary_of(const MappingRecord& mapping, std::uint64_t time_ns,
                                    std::span<const Tid> tasks);
  // Whether a new file's symbols are copied at once, in case it is overwritten. They always are if
  // there is no descriptor to hold it with.
  void set_copying(bool copies) { copies_ = copies; }
  // See Binary.
  void prefer_excerpts() { prefers_excerpts_ = true; }
  // Lets go of the files that nothing has needed since the previous call.
  void sweep();

 private:
  class Held;
  struct Budget;
  struct Entry {
    std::shared_ptr<Binary> binary;
    // Null as long as the file has not been found.
    std::shared_ptr<Held> held;
    std::uint64_t first_mapped_ns = 0;
    bool is_recent = true;
  };
  using Key = std::tuple<std::uint64_t, std::uint32_t, std::uint32_t, std::string>;

  std::shared_ptr<Binary> file_of(const MappingRecord& mapping, std::uint64_t time_ns,
                                  std::span<const Tid> tasks);

  const Naming& naming_;
  std::shared_ptr<Budget> budget_;
  std::shared_ptr<Binary> vdso_;
  std::map<Key, Entry> entries_;
  std::size_t sweep_at_ = 0;
  bool copies_ = true;
  bool prefers_excerpts_ = false;
};

}  // namespace perftally
