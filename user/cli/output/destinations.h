// All the outputs of one command. One that fails costs neither the others nor the results.
#pragma once

#include <unistd.h>

#include <memory>
#include <vector>

#include "cli/output/destination.h"
#include "cli/output/output_names.h"
#include "formats/writer.h"

namespace perftally {

// Throws if two of the outputs are one file. One without a path is `default_fd`.
void refuse_same_file(const std::vector<NamedOutput>& outputs, int default_fd);

// Throws if results would take the place of a file that is being read.
void refuse_overwriting(const std::vector<NamedOutput>& outputs, const std::string& input);

class Destinations {
 public:
  // Writes one whole report for the output of that index. It may be called again for the same.
  using Write = std::function<void(std::size_t index, const Sink&)>;

  // Finds out now whether each can be written. Make it before signals are blocked, so that Ctrl-C
  // still works while a named pipe waits for its reader.
  explicit Destinations(std::vector<NamedOutput> outputs, int default_fd = STDOUT_FILENO,
                        Destination::Kind kind = Destination::Kind::kResults);
  Destinations(const Destinations&) = delete;
  Destinations& operator=(const Destinations&) = delete;
  // Keeps what was written, if an error has prevented close().
  ~Destinations();

  const NamedOutput& output(std::size_t index) const { return outputs_[index]; }
  // False for one that has failed.
  bool is_terminal(std::size_t index) const;
  bool has_terminal() const;
  // Regular files, as against terminals and pipes.
  bool has_file() const;
  bool are_all_files() const;
  // Whether messages go to the same file or pipe as some results.
  bool mixes_with_messages() const;
  // See Destination.
  void give_up_when(const std::function<bool()>& told_to_end);

  // Adds a report to each output that still works. A failure is printed at once, with the place of
  // a rescue file if there is one.
  void write(const Write& report);
  // Throws ReportedError if every output has failed, so that going on would be in vain.
  void require_any() const;
  // Sees that each file is in its place. Throws ReportedError if any output has failed.
  void close();
  // For a command that has one report.
  void write_and_close(const Write& report) {
    write(report);
    close();
  }

 private:
  void close_each();
  void fail(std::size_t index, const Error& error, const Write& report);

  std::vector<NamedOutput> outputs_;
  // Null once it has failed, or is closed.
  std::vector<std::unique_ptr<Destination>> destinations_;
  bool failed_ = false;
};

}  // namespace perftally
