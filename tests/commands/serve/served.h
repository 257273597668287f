// Runs `perftally serve` on a free port of loopback.
#pragma once

#include <csignal>

#include "commands/serve/client.h"
#include "support/product.h"

namespace perftally::test {

inline constexpr const char* kFaults = "perftally_page_faults_total";

class Served {
 public:
  // `program` ends with perftally's path. Without `listens`, the options say where.
  explicit Served(const Words& options = {}, const Words& program = {kPerftally},
                  bool listens = true)
      : process_(program + Words{"serve"} + (listens ? Words{"--listen", "127.0.0.1:0"} : Words{}) +
                     options,
                 [] { dup2(STDOUT_FILENO, STDERR_FILENO); }) {
    const std::string_view mark = "listening on http://";
    try {
      process_.await_output(mark);
    } catch (const std::runtime_error&) {
      throw std::runtime_error("serve did not start: " + stop(SIGKILL).out);
    }
    const std::string said = log();
    const std::size_t start = said.find(mark) + mark.size();
    address_ = said.substr(start, said.find('\n', start) - start);
  }

  pid_t pid() const { return process_.pid(); }
  const std::string& address() const { return address_; }
  int port() const { return std::stoi(address_.substr(address_.rfind(':') + 1)); }
  std::string log() const { return process_.await_output(""); }

  Reply get(const std::string& target) const { return fetch(port(), target); }
  Scrape scrape() const {
    const Reply reply = get("/metrics");
    if (reply.status != 200) throw std::runtime_error("the scrape failed: " + reply.body);
    return Scrape(reply.body);
  }
  void await_value(const std::string& series, long double value) const {
    await(series, [&] { return scrape()[series] == value; });
  }

  Outcome stop(int signal = SIGTERM) {
    process_.send(signal);
    return process_.wait();
  }

 private:
  Process process_;
  std::string address_;
};

// The metric's series for one value of one label.
inline std::string series_named(const std::string& metric, const std::string& label,
                                const std::string& value) {
  return metric + "{" + label + "=\"" + value + "\"}";
}

}  // namespace perftally::test
