// The files of one recording, one after the other, and how far the reading has got.
#pragma once

#include "perfdata/file_input.h"

namespace perftally {

class FileSet {
 public:
  // A file, a folder of `perf record --threads`, or "-" for standard input.
  explicit FileSet(const std::string& path);
  FileSet(Fd fd, const std::string& name);

  const std::string& name() const { return name_; }
  // As messages call the file that was, or will be, opened at this turn.
  const std::string& name_of(std::size_t file) const { return files_[file].name; }

  // Opens the next file. The first has the header. Null after the last.
  FileInput* open_next(const FileInput::Pulse& pulse);
  std::size_t current() const { return opened_ - 1; }
  // Adds the files data.0, data.1 and so on, which lie beside the first.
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
  std::uint64_t bytes_before_ = 0;
  std::uint64_t bytes_after_ = 0;
};

}  // namespace perftally
