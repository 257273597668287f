// Writes the result of `compare` as a table, Markdown or JSON, and reads the JSON as a baseline.
#pragma once

#include "commands/compare/benchmark.h"
#include "formats/writer.h"

namespace perftally {

void write_benchmark_table(const BenchmarkResult& result, const Sink& sink);
void write_benchmark_markdown(const BenchmarkResult& result, const Sink& sink);
void write_benchmark_json(const BenchmarkResult& result, const Sink& sink);

// `name` is the file's name, for error messages.
Benchmark read_benchmark_json(std::string_view text, const std::string& name);

// "higher", "lower" or "within noise".
std::string_view direction_of(const RelativeChange& change);

// Returns a sentence for each measure that has the given result.
std::vector<std::string> describe_threshold_results(const BenchmarkResult& result,
                                                    ThresholdResult gate);

}  // namespace perftally
