// perftally's commands. Each takes the words after its name, and returns the exit status.
#pragma once

#include <span>
#include <string>

#include "cli/options/usage.h"

namespace perftally {

int run_check(std::span<const std::string> arguments);
int run_compare(std::span<const std::string> arguments);
int run_doctor(std::span<const std::string> arguments);
int run_list(std::span<const std::string> arguments);
int run_record(std::span<const std::string> arguments);
int run_report(std::span<const std::string> arguments);
int run_serve(std::span<const std::string> arguments);
int run_stat(std::span<const std::string> arguments);
int run_top(std::span<const std::string> arguments);

int run_completion(std::span<const std::string> arguments);
int run_manual(std::span<const std::string> arguments, const Program& program);
// `perftally __complete LINE`, for the scripts of `completion`.
int run_complete(std::span<const std::string> arguments, const Program& program);

}  // namespace perftally
