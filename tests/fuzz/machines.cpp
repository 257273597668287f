#include "fuzz/machines.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/strings.h"
#include "fuzz/invariants.h"

namespace perftally::test {
namespace {

namespace fs = std::filesystem;

// `files` is a list of "name=text", separated by blanks.
void write_files(const fs::path& folder, std::string_view files) {
  for (const std::string_view file : split(files, " ")) {
    const fs::path path = folder / file.substr(0, file.find('='));
    fs::create_directories(path.parent_path());
    std::ofstream(path) << file.substr(file.find('=') + 1) << '\n';
  }
}

void write_pmus(const fs::path& pmus, Machine machine) {
  const std::string fields = "format/event=config:0-7,32-35 format/umask=config:8-15 ";
  const std::string core = fields +
                           "format/edge=config:18 format/ldlat=config1:0-15 "
                           "events/cpu-cycles=event=0x3c events/open=event=0x10,umask=? "
                           "events/mem-stores=event=0xd0,umask=0x82 "
                           "events/mem-loads=event=0xcd,umask=1,ldlat=3 ";
  if (machine == Machine::kHybrid) {
    write_files(pmus / "cpu_core", core + "type=4 cpus=0-1 events/mem-loads-aux=event=3,umask=130");
    write_files(pmus / "cpu_atom", core + "type=10 cpus=2-3 events/small=event=0x71");
  } else {
    write_files(pmus / "cpu", (machine == Machine::kIbs ? fields : core) + "type=4");
  }
  if (machine == Machine::kIbs) write_files(pmus / "ibs_op", "type=11 format/cnt_ctl=config:19");

  const std::string imc = fields +
                          "cpumask=0,2 events/cas_count_read=event=4,umask=3 "
                          "events/cas_count_read.scale=6.103515625e-5 "
                          "events/cas_count_read.unit=MiB events/clockticks=event=0 ";
  write_files(pmus / "uncore_imc_0", imc + "type=20");
  write_files(pmus / "uncore_imc_1", imc + "type=21");
  write_files(pmus / "uncore_cbox_0", fields +
                                          "type=22 cpumask=0,2 format/filter=config1:0-63 "
                                          "events/clockticks=event=0");
  write_files(pmus / "msr",
              "type=23 format/event=config:0-63 format/far=config3:0 events/tsc=event=0 "
              "events/heat=event=7 events/heat.snapshot=1 events/heat.unit=C "
              "events/shared=event=8 events/shared.per-pkg=1");
  write_files(pmus / "software", "type=1");
}

void write_machine(const fs::path& sysfs, Machine machine) {
  const fs::path cpus = sysfs / "devices/system/cpu";
  write_files(cpus, "online=0-3");
  if (machine == Machine::kNamed) write_files(cpus, "modalias=cpu:type:x86,ven0000fam0006mod004F:");
  for (int cpu = 0; cpu < 4; ++cpu)
    write_files(cpus / ("cpu" + std::to_string(cpu)) / "topology",
                "physical_package_id=" + std::to_string(cpu / 2) +
                    " die_id=0 core_id=" + std::to_string(cpu % 2));
  write_files(sysfs / "kernel/tracing/events",
              "sched/sched_switch/id=300 sched/sched_wakeup/id=301 irq/u/id=302 ftrace/bare/x=");
  write_pmus(sysfs / "bus/event_source/devices", machine);
}

class Machines {
 public:
  Machines() {
    require(mkdtemp(folder_.data()) != nullptr, "the fuzzer can make a folder");
    for (const Machine one : {Machine::kPlain, Machine::kHybrid, Machine::kIbs, Machine::kNamed})
      write_machine(sysfs(one), one);
  }
  Machines(const Machines&) = delete;
  Machines& operator=(const Machines&) = delete;
  ~Machines() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  std::string sysfs(Machine machine) const {
    return folder_ + "/" + std::to_string(static_cast<int>(machine));
  }

 private:
  std::string folder_ = fs::temp_directory_path() / "perftally-fuzz-XXXXXX";
};

}  // namespace

std::string sysfs_of(Machine machine) {
  static const Machines machines;
  return machines.sysfs(machine);
}

}  // namespace perftally::test
