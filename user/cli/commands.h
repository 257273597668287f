// perftally's commands. Each takes the words after its name, and returns the exit status.
#pragma once

#include <span>
#include <string>

namespace perftally {

int run_check(std::span<const std::string> arguments);
int run_compare(std::span<const std::string> arguments);
int run_doctor(std::span<const std::string> arguments);
int run_record(std::span<const std::string> arguments);
int run_report(std::span<const std::string> arguments);
int run_stat(std::span<const std::string> arguments);

}  // namespace perftally
