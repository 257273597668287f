// Reads a JIT compiler's perf map as it grows, and names each sample by the lines of its time.
#pragma once

#include <functional>
#include <unordered_map>

#include "symbols/jit/jit_names.h"
#include "symbols/jit/perf_map_file.h"
#include "symbols/origin.h"

namespace perftally {

// A line has no time. It was written after the last update() that did not see it, and before the
// one that did.
class JitMap : public Origin {
 public:
  struct Options {
    // False for a recording, whose samples may be from before or after any line.
    bool is_live = true;
    // Whether what the file holds at the first update() is older than every sample.
    bool is_before_samples = false;
    // Whether that version of the file is known to be an earlier process's.
    std::function<bool(const FileStamp&)> is_stale = [](const FileStamp&) { return false; };
  };

  // Without a file it has no names. `budgets` and `messages` must outlive it.
  JitMap(std::optional<PerfMapFile> file, Options options, MemoryBudgets& budgets,
         const Messages& messages);

  // Reads what has been written since the last call.
  void update();
  // The same, but a large map from before the run stays unread until it changes.
  void poll();
  // What is written after that time comes from another process with the same pid.
  void set_end(std::uint64_t time_ns);
  void clear_end() { end_wall_ns_ = INT64_MAX; }
  bool has_end() const { return end_wall_ns_ != INT64_MAX; }
  // Keeps the names, and lets go of the file for good.
  void close();
  // The version that was seen last, if any.
  const std::optional<FileStamp>& stamp() const { return stamp_; }

  // These two go by the newest lines that have been read.
  bool has_name_at(std::uint64_t address) const { return names_.newest_at(address) != nullptr; }
  // For x86-64 code that is known to set no frame pointer, the size of its frame with the return
  // address. Otherwise 0.
  unsigned frame_bytes_at(std::uint64_t address) const;

  // The offset that stands for samples of that address and time in the next call of name(). Empty
  // if there is no room.
  std::optional<std::uint64_t> offset_of(std::uint64_t address, TimeRange time);
  std::vector<Location> name(std::span<const std::uint64_t> offsets, CodeDraft& draft) override;

 private:
  struct SampleKey {
    std::uint64_t address = 0;
    std::pair<std::uint32_t, std::uint32_t> version;
    // The file's size while its writer holds lines back, which may yet tell two samples apart.
    std::uint64_t flushed_bytes = 0;

    bool operator==(const SampleKey&) const = default;
  };
  struct SampleKeyHash {
    std::size_t operator()(const SampleKey& key) const noexcept;
  };
  struct Samples {
    std::uint64_t address = 0;
    TimeRange time;
  };

  void look(bool may_defer);
  void read_changes(int fd, bool may_defer);
  TimeRange time_of_change(const FileStamp& stamp, bool may_be_late);
  void judge_buffering(int fd, std::uint64_t size, std::uint64_t new_bytes);
  void read_lines(int fd, std::uint64_t end, TimeRange since);
  void add_line(std::string_view line, TimeRange since);
  void refuse(std::string_view reason);

  std::optional<PerfMapFile> file_;
  Options options_;
  const Messages& messages_;
  Reservation own_memory_;
  std::int64_t end_wall_ns_ = INT64_MAX;
  bool has_warned_ = false;

  // Open only just after a change, since the file may be written once more and deleted.
  Fd recent_file_;
  std::optional<FileStamp> stamp_;
  bool is_missing_ = true;
  bool is_refused_ = false;
  bool holds_only_stale_lines_ = false;
  std::uint64_t looked_ns_ = 0;
  // When the lines of the last change came into force, and the time before it at which the file
  // was last seen as it had been.
  TimeRange last_since_;
  std::uint64_t before_change_ns_ = 0;
  std::uint64_t deferred_bytes_ = 0;
  std::uint64_t bytes_read_ = 0;
  // The last of those, to tell a file that has grown from one that was written anew.
  std::string tail_;
  // A last line without its newline, which counts only if no more comes.
  std::string unfinished_line_;
  Reservation unfinished_memory_;
  bool is_partly_flushed_ = false;
  bool got_full_buffer_ = false;
  bool writes_single_lines_ = false;
  JitNames names_;

  Reservation sample_memory_;
  std::unordered_map<SampleKey, std::uint64_t, SampleKeyHash> offsets_;
  std::vector<Samples> samples_;
};

}  // namespace perftally
