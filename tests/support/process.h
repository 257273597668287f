// Runs programs for a test, and ends those that it started.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/fd.h"

namespace perftally::test {

using Words = std::vector<std::string>;

Words operator+(Words a, const Words& b);

struct Outcome {
  // The exit status, or 128 plus the number of the fatal signal.
  int status = -1;
  std::string out;
  std::string err;
};

class Process {
 public:
  // The child gets a session of its own, empty input, and then calls `prepare`.
  explicit Process(Words words, const std::function<void()>& prepare = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  void send(int signal) const;
  // Waits until standard output holds the text, and returns all of it so far.
  std::string await_output(std::string_view text) const;
  // What it has written to standard error so far.
  std::string errors() const;
  Outcome wait();

 private:
  Fd out_;
  Fd err_;
  pid_t pid_ = -1;
};

Outcome run(Words words, const std::function<void()>& prepare = {});

// Throws if `condition` does not come true within a minute.
void await(std::string_view what, const std::function<bool()>& condition);
bool is_running(pid_t pid);

// A temporary directory that any user may enter. The destructor removes it with its contents.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }
  // Creates the file and its parent directories, and returns its path.
  std::string write(const std::string& name, std::string_view text) const;

 private:
  std::string path_;
};

std::string read_file(const std::string& path);
// Sleeps until files just written are clearly older than any later mmap. perftally symbolizes a
// newer binary only if it sees the process alive.
void let_files_age();

}  // namespace perftally::test
