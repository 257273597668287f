// Where results go. A file gets all of them, or keeps what it had.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/fd.h"
#include "cli/signals.h"

namespace perftally {

// Throws if results would take the place of a file that is being read.
void refuse_overwriting(const std::optional<std::string>& path, const std::string& input);

// Throws unless perftally was started with that descriptor open.
void require_inherited(int fd, std::string_view option);

// Results did not reach their place, though they could be formatted.
class WriteError : public Error {
 public:
  explicit WriteError(const Error& error) : Error(error) {}
};

class Destination {
 public:
  // Only a recording may replace a perf recording, and only its owner may read it.
  enum class Kind { kResults, kAppendedResults, kRecording };

  // Finds out now whether the path can be written. Without a path, results go to `default_fd`.
  Destination(const std::optional<std::string>& path, int default_fd, Kind kind = Kind::kResults);
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  ~Destination();

  bool is_terminal() const;
  // Whether messages go to the same place.
  bool shares_standard_error() const;
  // Throws if the disk is full, or the pipe has lost its reader.
  void require_room() const;
  // Once `told_to_end` holds, a reader that takes nothing for two seconds is an error. By default
  // that is once a signal has come.
  void give_up_when(std::function<bool()> told_to_end) { told_to_end_ = std::move(told_to_end); }

  void write(std::string_view text);

  // The first puts the file in its place, and later ones are appended to it. If the place is gone,
  // the file stays without a name, and the next report tries again.
  void end_report();
  // Ends the last report. Throws unless the file is in its place then.
  void commit();

  bool has_reports() const { return has_reports_; }
  bool is_regular_file() const;
  // False for a file of our own that has no name yet, and for a file that has been deleted.
  bool is_in_place() const;
  // Gives the whole reports in such a file.
  void read_back(const std::function<void(std::string_view)>& take) const;

 private:
  void open_file(const std::string& path);
  void open_to_append(const std::string& path);
  void open_draft();
  mode_t new_file_mode() const;
  void refuse_recording(const std::string& path) const;
  void flush();
  int append_whole() const;
  WriteError write_error(int code) const;
  void await_reader() const;
  void publish();

  std::string name_;
  Fd owned_;
  int fd_;
  Kind kind_;
  bool has_reports_ = false;
  // Others may add to the same file, so each report goes there in one write.
  bool appends_ = false;
  // Set until the draft has taken its place.
  std::optional<std::string> final_path_;
  // Empty while the draft has no name, which lets it vanish with the process.
  std::string draft_path_;
  // Set for a regular file of our own: the size of its whole reports.
  std::optional<off_t> committed_size_;
  std::string buffer_;
  std::function<bool()> told_to_end_ = Signals::any_came;
};

}  // namespace perftally
