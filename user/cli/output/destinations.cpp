#include "cli/output/destinations.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/resource_limits.h"
#include "cli/console.h"
#include "cli/output/rescue_file.h"

namespace perftally {
namespace {

// Returns the same string for all paths of one file, whether or not the file exists yet.
std::string file_identity(const std::optional<std::string>& path, int default_fd) {
  const bool is_stream = path.value_or("-") == "-";
  struct stat status {};
  if ((is_stream ? fstat(path ? STDOUT_FILENO : default_fd, &status)
                 : stat(path->c_str(), &status)) == 0)
    return fmt::format("{}:{}", status.st_dev, status.st_ino);
  std::error_code error;
  const std::filesystem::path place = std::filesystem::weakly_canonical(
      std::filesystem::absolute(path.value_or("-"), error), error);
  return error ? path.value_or("-") : place.native();
}

}  // namespace

void refuse_same_file(const std::vector<OutputSpec>& outputs, int default_fd) {
  std::set<std::string> files;
  for (const OutputSpec& output : outputs)
    if (!files.insert(file_identity(output.path, default_fd)).second)
      throw Error(fmt::format("two outputs would go to one place, '{}'", output.path.value_or("-")),
                  "give each a file of its own");
}

void refuse_overwriting(const std::vector<OutputSpec>& outputs, const std::string& input) {
  for (const OutputSpec& output : outputs) {
    const std::string path = output.path.value_or("-");
    std::error_code error;
    if (path != "-" && std::filesystem::is_regular_file(path, error) &&
        std::filesystem::equivalent(path, input == "-" ? "/dev/stdin" : input, error))
      throw Error(fmt::format("the results would replace '{}', which is an input", path),
                  "give -o another name");
  }
}

Destinations::Destinations(std::vector<OutputSpec> outputs, int default_fd, Destination::Kind kind)
    : outputs_(std::move(outputs)) {
  refuse_same_file(outputs_, default_fd);
  for (const OutputSpec& output : outputs_)
    destinations_.emplace_back(std::make_unique<Destination>(output.path, default_fd, kind))
        ->require_space();
}

Destinations::~Destinations() {
  try {
    close_each();
  } catch (const std::exception&) {
    return;  // Another exception is already being reported.
  }
}

bool Destinations::is_terminal(std::size_t index) const {
  return destinations_[index] && destinations_[index]->is_terminal();
}

bool Destinations::has_terminal() const {
  return std::ranges::any_of(destinations_,
                             [](const auto& one) { return one && one->is_terminal(); });
}

bool Destinations::has_file() const {
  return std::ranges::any_of(destinations_,
                             [](const auto& one) { return one && one->is_regular_file(); });
}

bool Destinations::are_all_files() const {
  return std::ranges::all_of(destinations_,
                             [](const auto& one) { return !one || one->is_regular_file(); });
}

bool Destinations::mixes_with_messages() const {
  return std::ranges::any_of(destinations_, [](const auto& one) {
    return one && one->shares_standard_error() && !one->is_terminal();
  });
}

void Destinations::set_stop_check(const std::function<bool()>& stop_requested) {
  for (const auto& destination : destinations_)
    if (destination) destination->set_stop_check(stop_requested);
}

void Destinations::write(const Write& report) {
  for (std::size_t index = 0; index < destinations_.size(); ++index) {
    Destination* destination = destinations_[index].get();
    if (destination == nullptr) continue;
    try {
      report(index, [&](std::string_view text) { destination->write(text); });
      destination->end_report();
    } catch (const WriteError& error) {
      fail(index, error, report);
    } catch (const std::exception& error) {
      fail(index, as_error(error), nullptr);
    }
  }
}

// `report` writes the report that could not be written. It is null if there is none to rescue.
void Destinations::fail(std::size_t index, const Error& error, const Write& report) {
  failed_ = true;
  const std::unique_ptr<Destination> destination = std::move(destinations_[index]);
  const bool has_earlier = destination->has_reports();
  const bool keeps_earlier = has_earlier && !destination->is_in_place();
  // A reader that closed its pipe wants no more output, so only a file's report is rescued.
  const bool keeps_report = report && destination->is_regular_file();
  std::optional<std::string> kept;
  if (keeps_earlier || keeps_report) {
    const std::string path = outputs_[index].path.value_or("-");
    kept = write_rescue_file(path == "-" ? "results" : path, [&](const Sink& sink) {
      if (keeps_earlier) destination->read_back(sink);
      if (keeps_report) report(index, sink);
    });
  }
  const char* what = has_earlier && !keeps_earlier ? "the results that did not fit" : "the results";
  print_error(kept ? Error(error.what(), fmt::format("{} are in {}", what, *kept)) : error);
}

void Destinations::require_any() const {
  if (failed_ &&
      std::ranges::none_of(destinations_, [](const auto& one) { return one != nullptr; }))
    throw ReportedError();
}

void Destinations::close_each() {
  for (std::size_t index = 0; index < destinations_.size(); ++index) {
    try {
      if (destinations_[index] && destinations_[index]->has_reports())
        destinations_[index]->commit();
    } catch (const Error& error) {
      fail(index, error, nullptr);
    }
    destinations_[index].reset();
  }
}

void Destinations::close() {
  close_each();
  if (failed_) throw ReportedError();
}

}  // namespace perftally
