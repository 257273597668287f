#include "support/fake/sysfs.h"

namespace perftally::test {

void FakeSysfs::write(const std::string& name, const std::string& text) const {
  folder_.write(name, text + "\n");
}

void FakeSysfs::write_all(const std::string& folder, const Words& files) const {
  for (const std::string& file : files)
    write(folder + file.substr(0, file.find('=')), file.substr(file.find('=') + 1));
}

void FakeSysfs::add_cpu(int cpu, const Words& files) const {
  write_all("devices/system/cpu/cpu" + std::to_string(cpu) + "/topology/", files);
}

void FakeSysfs::add_pmu(const std::string& name, const Words& files) const {
  write_all("bus/event_source/devices/" + name + "/", files);
}

}  // namespace perftally::test
