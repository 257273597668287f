#include "support/fake/server.h"

#include <fmt/core.h>

namespace perftally::test {

FakeServer::FakeServer(ProcessorId processor) {
  write("devices/system/cpu/online", "0-7");
  write("devices/system/cpu/modalias",
        fmt::format("cpu:type:x86,ven{:04X}fam{:04X}mod{:04X}:feature:,0000", processor.vendor,
                    processor.family, processor.model));
  for (int cpu = 0; cpu < 8; ++cpu)
    add_cpu(cpu, {fmt::format("physical_package_id={}", cpu / 4), fmt::format("core_id={}", cpu)});
  add_pmu("cpu", {"type=4", "format/event=config:0-7,32-35", "format/umask=config:8-15",
                  "format/edge=config:18", "format/any=config:21", "format/inv=config:23",
                  "format/cmask=config:24-31", "format/ldlat=config1:0-15",
                  "format/frontend=config1:0-23", "format/offcore_rsp=config1:0-63"});
  write("kernel/tracing/events/sched/sched_switch/id", "316");
}

void FakeServer::add_box(const std::string& name, int type, const Words& more) const {
  add_pmu(name, Words{fmt::format("type={}", type), "cpumask=0,4", "format/event=config:0-7",
                      "format/umask=config:8-15", "format/edge=config:18", "format/inv=config:23",
                      "format/thresh=config:24-31"} +
                    more);
}

void FakeServer::add_memory_controllers(int count) const {
  for (int box = 0; box < count; ++box)
    add_box(fmt::format("uncore_imc_{}", box), 20 + box,
            {"events/cas_count_read=event=0x04,umask=0x03", "events/cas_count_read.unit=MiB",
             "events/cas_count_read.scale=6.103515625e-5",
             "events/cas_count_write=event=0x04,umask=0x0c", "events/cas_count_write.unit=MiB",
             "events/cas_count_write.scale=6.103515625e-5"});
}

}  // namespace perftally::test
