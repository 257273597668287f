// Finds /tmp/perf-PID.map as its process sees it, and judges whether that process wrote it.
#pragma once

#include <span>
#include <vector>

#include "base/ids.h"
#include "symbols/files/regular_file.h"

namespace perftally {

class PerfMapFile {
 public:
  // `tasks` are a thread of the process, and then its ancestors, whose /tmp is used if the process
  // has gone. `birth_ns` is 0 if no record has told it. Empty if too little is known.
  static std::optional<PerfMapFile> of_running(Pid pid, std::span<const Tid> tasks,
                                               std::uint64_t birth_ns);
  static PerfMapFile of_recorded(Pid pid);

  const std::string& name() const { return name_; }
  // Without opening it. Empty if there is no file.
  std::optional<FileStamp> stamp() const;
  Fd open() const;
  // A deleted map is still read through the descriptor with which its process writes it.
  void look_among_descriptors();

  bool predates_process(const FileStamp& stamp) const;
  // Why it must not be read, or empty.
  std::string objection_to(const FileStamp& stamp, int fd);

 private:
  PerfMapFile(Pid pid, std::uint64_t own_pid, std::uint32_t user);

  Fd foreign_folder() const;
  // Calls `use` with a folder and a path, as openat() takes them.
  template <class Use>
  auto at_path(const Use& use) const;

  Pid pid_;
  std::string name_;
  std::uint32_t user_;
  std::uint64_t birth_ns_ = 0;
  // The tasks that may have the right /tmp, unless that is ours. It is never held open, since that
  // would keep it from being unmounted.
  std::vector<Tid> foreign_tasks_;
  FileStamp folder_stamp_;
  // These two make no mount busy that could be unmounted, and lead to a container's /tmp when its
  // last process has just ended.
  Fd mount_namespace_;
  Fd root_;
  std::string descriptor_path_;
};

}  // namespace perftally
