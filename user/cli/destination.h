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

class Destination {
 public:
  // The rights of a new file, before the umask.
  static constexpr mode_t kShared = 0666;
  static constexpr mode_t kPrivate = 0600;

  enum class Old { kReplace, kAppendTo };

  // Finds out now whether the path can be written. Without a path, results go to `default_fd`.
  Destination(const std::optional<std::string>& path, int default_fd, mode_t mode = kShared,
              Old old = Old::kReplace);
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

  // Ends a report. The first puts the file in its place, and later ones are appended to it.
  void commit();

 private:
  void open_file(const std::string& path);
  void open_to_append(const std::string& path);
  void open_draft();
  void flush();
  int append_whole() const;
  Error write_error(int code) const;
  void await_reader() const;
  void publish();

  std::string name_;
  Fd owned_;
  int fd_;
  mode_t mode_;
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
