#include "lab/guest.h"

#include <sys/utsname.h>

#include <fstream>

namespace perftally::test {
namespace {

// Some settings return EBUSY until the kernel has freed the last run's BPF programs.
void write_setting(const std::string& path, const std::string& value) {
  await("a write to " + path, [&] {
    std::ofstream file(path);
    if (file << value << std::flush) return true;
    return errno == EBUSY ? false : throw std::runtime_error("cannot write to " + path);
  });
}

// This is cached, because the kernel formats all its symbols for each look-up, which is slow under
// emulation.
const std::string& overflow_address() {
  static const std::string address =
      run({"grep", "-m1", " perf_event_overflow$", "/proc/kallsyms"}).out.substr(0, 16);
  return address;
}

}  // namespace

void GuestTest::SetUp() {
  ASSERT_TRUE(in_lab()) << "this test changes the kernel; tests/lab/run.sh runs it in a guest";
  KernelTest::SetUp();
}

void GuestTest::TearDown() {
  for (const auto& [path, value] : old_values_) write_setting(path, value);
  // The kernel frees an event a moment after its last descriptor is closed.
  if (loaded_) await("rmmod", [] { return run({"rmmod", "lab_pmu"}).status == 0; });
}

void GuestTest::load_module(const Words& parameters) {
  const Outcome outcome =
      run(Words{"insmod", "/lab_pmu.ko", "overflow=0x" + overflow_address()} + parameters);
  if (outcome.status != 0) throw std::runtime_error(outcome.err);
  loaded_ = true;
}

void GuestTest::change(const std::string& path, const std::string& value) {
  old_values_.emplace(path, read_file(path));
  write_setting(path, value);
}

void GuestTest::set_sysctl(const std::string& name, int value) {
  change("/proc/sys/kernel/" + name, std::to_string(value));
}

void GuestTest::set_online(int cpu, bool online) {
  change("/sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/online", online ? "1" : "0");
}

Words GuestTest::sampling_engines() {
  utsname system{};
  uname(&system);
  if (std::string_view(system.release).starts_with("6.1.")) return {"percpu", "user"};
  return {"inherit", "percpu", "user"};
}

double box_rate(int event, int die, int box) {
  return 1000.0 * event * (1000 * (die + 1) + 100 * box);
}

double die_rate(int event, int die) {
  return box_rate(event, die, 0) + box_rate(event, die, 1);
}

int die_of(const RowJson& row) {
  return row.cpu >= 0 ? row.cpu / 2 : 2 * row.place.socket + row.place.die;
}

double seconds_of(const Result& result) {
  return static_cast<double>(result.duration_ns) / 1e9;
}

}  // namespace perftally::test
