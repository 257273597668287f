#include "perfdata/file_set.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/files.h"
#include "base/strings.h"

namespace perftally {
namespace {

std::string quoted_path(const std::string& path) {
  return fmt::format("'{}'", path);
}

Fd open_to_read(const std::string& path) {
  Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (fd) return fd;
  const int code = errno;
  throw system_error("cannot read " + quoted_path(path), code,
                     code == EACCES ? "perf lets only the owner read its files" : "");
}

std::uint64_t size_or_zero(const std::string& path) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path, error);
  return error ? 0 : size;
}

}  // namespace

FileSet::FileSet(Fd fd, const std::string& name)
    : name_(name), first_(std::move(fd)), files_{{"", name}} {}

FileSet::FileSet(const std::string& path) {
  if (path == "-") {
    if (isatty(STDIN_FILENO) != 0)
      throw Error("standard input is a terminal", "name a file, or pipe `perf record -o -` in");
    name_ = "standard input";
    first_ = checked_fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "cannot read " + name_);
    files_.push_back({"", name_});
    return;
  }
  std::error_code error;
  const std::string first = std::filesystem::is_directory(path, error) ? path + "/data" : path;
  if (first != path && access(first.c_str(), F_OK) != 0 && errno == ENOENT)
    throw Error(quoted_path(path) + " is a directory without a file called data",
                "give a perf.data file, or a directory that `perf record --threads` wrote");
  name_ = quoted_path(path);
  first_ = open_to_read(first);
  files_.push_back({first, quoted_path(first)});
}

void FileSet::add_thread_files() {
  std::error_code error;
  const std::filesystem::path first = std::filesystem::canonical(files_.front().path, error);
  const std::string directory = first.parent_path();
  for (const std::string& name : list_directory(directory)) {
    if (first.filename() != "data" || !number_after(name, "data.")) continue;
    const std::string path = fmt::format("{}/{}", directory, name);
    files_.push_back({path, quoted_path(path)});
    bytes_after_ += size_or_zero(path);
  }
  if (files_.size() == 1)
    throw Error(files_.front().name + " is only the header of a recording, and data.0 is missing",
                "name the directory that `perf record --threads` wrote");
}

FileInput* FileSet::open_next(const FileInput::ProgressCallback& on_progress) {
  if (opened_ == files_.size()) return nullptr;
  if (input_) bytes_before_ += input_->size().value_or(input_->offset());
  const File& file = files_[opened_];
  input_.emplace(opened_ == 0 ? std::move(first_) : open_to_read(file.path), file.name,
                 on_progress);
  if (opened_++ > 0) bytes_after_ -= std::min(bytes_after_, input_->size().value_or(0));
  return &*input_;
}

std::uint64_t FileSet::bytes_read() const {
  return bytes_before_ + (input_ ? input_->offset() : 0);
}

std::optional<std::uint64_t> FileSet::all_bytes() const {
  if (!input_ || !input_->size()) return std::nullopt;
  return bytes_before_ + *input_->size() + bytes_after_;
}

}  // namespace perftally
