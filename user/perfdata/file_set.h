// Opens the files of one recording in turn, and tracks how much of them has been read.
#pragma once

#include "perfdata/file_input.h"

namespace perftally {

class FileSet {
 public:
  // `path` is a file, a directory from `perf record --threads`, or "-" for standard input.
  explicit FileSet(const std::string& path);
  FileSet(Fd fd, const std::string& name);

  const std::string& name() const { return name_; }
  // Returns the name that messages use for the file with that index.
  const std::string& name_of(std::size_t file) const { return files_[file].name; }

  // Opens the next file. The first file has the header. Returns null after the last file.
  FileInput* open_next(const FileInput::ProgressCallback& on_progress);
  std::size_t current() const { return opened_ - 1; }
  // Adds the files data.0, data.1 and so on from the directory of the first file.
  void add_thread_files();

  std::uint64_t bytes_read() const;
  // Empty for a pipe.
  std::optional<std::uint64_t> all_bytes() const;

 private:
  struct File {
    std::string path;
    std::string name;
  };

  std::string name_;
  Fd first_;
  std::vector<File> files_;
  std::size_t opened_ = 0;
  std::optional<FileInput> input_;
  // The total sizes of the files that come before and after the current one.
  std::uint64_t bytes_before_ = 0;
  std::uint64_t bytes_after_ = 0;
};

}  // namespace perftally
