// The fixture of tests that change the kernel, and the rates at which the lab's module counts.
#pragma once

#include "support/product.h"

namespace perftally::test {

inline constexpr int kDies = 4;
inline constexpr int kCpus = 8;

// Undoes its changes after each test. It refuses to run outside the lab's VM.
class GuestTest : public KernelTest {
 protected:
  void SetUp() override;
  void TearDown() override;

  // See module/ for the parameters.
  void load_module(const Words& parameters = {});
  void set_sysctl(const std::string& name, int value);
  void set_online(int cpu, bool online);

  // Returns the engines that this kernel can run. Linux 6.1 refuses `inherit`.
  static Words sampling_engines();

 private:
  void change(const std::string& path, const std::string& value);

  bool loaded_ = false;
  std::map<std::string, std::string> old_values_;
};

// These return counts per second. Dies are numbered across all sockets here, and `event` is the
// PMU's event code. A box is one uncore PMU instance.
double box_rate(int event, int die, int box);
double die_rate(int event, int die);
int die_of(const RowJson& row);

double seconds_of(const Result& result);

}  // namespace perftally::test
