// Gives each mapping of a live run its Binary. It copies the symbol tables of a mapped file into
// memory and closes the file, so that symbols survive a deletion and perftally keeps no mount busy.
//
// A file stays open instead if its tables exceed 64 MiB or their budget, or if it lies on a root
// mount and was already mapped when a run over whole CPUs began. Such a file loses its symbols if
// it is overwritten in place before it is copied.
#pragma once

#include <map>

#include "symbols/files/file_version.h"

namespace perftally {

class LiveFiles {
 public:
  // Both arguments must outlive it.
  LiveFiles(const SymbolizeOptions& symbolize_options, MemoryBudgets& budgets);

  // Returns null if the mapping holds JIT code. `tasks` holds the task that made the mapping,
  // followed by its ancestors, which may share its root directory and outlive it.
  std::shared_ptr<Binary> binary_of(const MappingRecord& mapping, std::uint64_t time_ns, Pid pid,
                                    std::span<const Tid> tasks);
  // Sets whether a new file's tables are copied at once, unless they are large. If not, they are
  // copied only where an open file could block an unmount. A file that is not copied stays open
  // while a process has it mapped.
  void set_copying(bool copies) { copies_ = copies; }
  void enable_cfi_copies() { copies_cfi_ = true; }
  // See Binary::set_opener().
  void prefer_partial_tables() { prefers_partial_tables_ = true; }

  // Copies and closes the files that are open for a process that has exited or called exec.
  void release(Pid pid);
  // Closes all files without copying them.
  void close_all();
  // The kernel does not report munmap(), so open files are checked periodically.
  std::uint64_t next_poll_ns() const { return open_files_.empty() ? UINT64_MAX : next_poll_ns_; }
  void poll(std::uint64_t due_ns);
  // Forgets the files that nothing has used since the previous call. If `is_sampled` is true for a
  // binary, it has one extra reference that does not count as a use.
  void sweep(const std::function<bool(const Binary&)>& is_sampled = {});

 private:
  struct Entry {
    std::shared_ptr<Binary> binary;
    // Null until the file has been found.
    std::shared_ptr<FileVersion> version;
    std::uint64_t first_mapped_ns = 0;
    bool is_recent = true;
  };
  using Key = std::tuple<std::uint64_t, std::uint32_t, std::uint32_t, std::string>;

  struct OpenFile {
    std::shared_ptr<Binary> binary;
    std::shared_ptr<FileVersion> version;

    void close() const;
  };

  std::shared_ptr<Binary> file_of(const MappingRecord& mapping, std::uint64_t time_ns, Pid pid,
                                  std::span<const Tid> tasks);
  std::shared_ptr<Binary> unsymbolized(const std::string& path);
  void copy_or_keep_open(Pid pid, const OpenFile& file);

  void limit_deleted_files();
  bool copy(const OpenFile& file, std::uint64_t max_bytes) const;
  // Copies and closes the files of one process, or of all, for which `is_done` is true. A file that
  // cannot be copied stays open if another process has it mapped.
  void release_if(std::optional<Pid> pid, const std::function<bool(const FileVersion&)>& is_done);

  const SymbolizeOptions& options_;
  MemoryBudgets& budgets_;
  std::shared_ptr<Binary> overflow_;
  std::shared_ptr<Binary> vdso_;
  // Mappings such as [vsyscall], keyed by the few names that the kernel has for them.
  std::map<std::string, std::shared_ptr<Binary>> specials_;
  std::map<Key, Entry> entries_;
  std::size_t sweep_at_ = 0;
  std::multimap<Pid, OpenFile> open_files_;
  std::size_t max_open_files_;
  std::uint64_t next_poll_ns_ = 0;
  bool copies_ = true;
  bool copies_cfi_ = false;
  bool prefers_partial_tables_ = false;
};

}  // namespace perftally
