// Writes each report to every -o of a command. If one output fails, the others continue, and the
// failed output's results go to a rescue file in a temporary directory (see rescue_file.h).
#pragma once

#include <unistd.h>

#include <memory>
#include <vector>

#include "cli/output/destination.h"
#include "cli/output/output_formats.h"
#include "formats/writer.h"

namespace perftally {

// Throws if two outputs are the same file. An output without a path is `default_fd`.
void refuse_same_file(const std::vector<OutputSpec>& outputs, int default_fd);

// Throws if an output would overwrite the input file.
void refuse_overwriting(const std::vector<OutputSpec>& outputs, const std::string& input);

class Destinations {
 public:
  // Writes one complete report for the output at `index`. It is called again for a rescue file.
  using Write = std::function<void(std::size_t index, const Sink&)>;

  // Throws if an output cannot be written. Construct it before signals are blocked, so that Ctrl-C
  // still works while open() on a named pipe waits for a reader.
  explicit Destinations(std::vector<OutputSpec> outputs, int default_fd = STDOUT_FILENO,
                        Destination::Kind kind = Destination::Kind::kResults);
  Destinations(const Destinations&) = delete;
  Destinations& operator=(const Destinations&) = delete;
  // Keeps what was written, even if an exception has prevented close().
  ~Destinations();

  const OutputSpec& output(std::size_t index) const { return outputs_[index]; }
  // Returns false for an output that has failed.
  bool is_terminal(std::size_t index) const;
  bool has_terminal() const;
  // These two ask about regular files, as opposed to terminals and pipes.
  bool has_file() const;
  bool are_all_files() const;
  // Returns whether some output shares a file or pipe with standard error.
  bool mixes_with_messages() const;
  // Calls Destination::set_stop_check() for each output.
  void set_stop_check(const std::function<bool()>& stop_requested);

  // Adds a report to each output that still works. A failure is printed at once, with the path of
  // the rescue file if there is one.
  void write(const Write& report);
  // Throws ReportedError if every output has failed, since measuring further is then pointless.
  void require_any() const;
  // Commits each file. Throws ReportedError if any output has failed.
  void close();
  // For a command that has one report.
  void write_and_close(const Write& report) {
    write(report);
    close();
  }

 private:
  void close_each();
  void fail(std::size_t index, const Error& error, const Write& report);

  std::vector<OutputSpec> outputs_;
  // An entry is null once its output has failed or is closed.
  std::vector<std::unique_ptr<Destination>> destinations_;
  bool failed_ = false;
};

}  // namespace perftally
