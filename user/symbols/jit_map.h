// The names that a process's JIT compiler has written to /tmp/perf-PID.map.
#pragma once

#include "base/messages.h"
#include "symbols/origin.h"
#include "symbols/range_map.h"
#include "symbols/regular_file.h"

namespace perftally {

class JitMap : public Origin {
 public:
  // Holds on to what is needed to find the map after the process has gone. `messages` must outlive
  // the result.
  static std::shared_ptr<JitMap> of_running(Pid pid, Tid thread, const Messages& messages);
  static std::shared_ptr<JitMap> of_recorded(Pid pid, const Messages& messages);

  explicit JitMap(const Messages& messages) : messages_(messages) {}

  // Opens the map if it is there by now, as it may be deleted before it is read.
  void hold();
  // What is written long after the end comes from another process with the same pid.
  void set_end(std::uint64_t time_ns);

  // Reads what has been written since the last call.
  void update();
  // These two go by what has been read.
  bool has_name_at(std::uint64_t address) const { return names_.find(address) != nullptr; }
  // For x86-64 code that is known to set no frame pointer, the size of its frame with the return
  // address. Otherwise 0.
  unsigned frame_bytes_at(std::uint64_t address) const;

  std::vector<Location> name(std::span<const std::uint64_t> addresses, CodeDraft& draft) override;

 private:
  struct Entry {
    std::string name;
    std::uint64_t start = 0;
    std::uint64_t size = 0;
  };

  void read_news();
  void add_line(std::string_view line);
  void refuse(std::string_view reason);

  const Messages& messages_;
  // The process's /tmp, unless it is ours.
  Fd folder_;
  // Empty if it is not known.
  std::string file_name_;
  std::uint32_t user_ = 0;
  // By the wall clock.
  std::int64_t earliest_ns_ = INT64_MIN;
  std::int64_t latest_ns_ = INT64_MAX;
  bool has_warned_ = false;

  Fd file_;
  RangeMap<Entry> names_;
  std::uint64_t bytes_read_ = 0;
  // The last of those, to tell a file that has grown from one that was written anew.
  std::string tail_;
};

}  // namespace perftally
