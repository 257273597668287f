#include "support/cgroups.h"

#include <mntent.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>

namespace perftally::test {
namespace {

std::string cgroup2_mount() {
  const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent("/proc/mounts", "r"), endmntent);
  while (const mntent* mount = getmntent(mounts.get()))
    if (std::string_view(mount->mnt_type) == "cgroup2") return mount->mnt_dir;
  throw std::runtime_error("cgroup v2 is not mounted");
}

std::string own_cgroup() {
  std::ifstream lines("/proc/self/cgroup");
  for (std::string line; std::getline(lines, line);)
    if (line.starts_with("0::")) return line == "0::/" ? "" : line.substr(3);
  throw std::runtime_error("this process is in no cgroup v2");
}

void remove_cgroup_tree(const std::string& folder) {
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    if (entry.is_directory()) remove_cgroup_tree(entry.path());
  await("the cgroup to empty", [&] { return rmdir(folder.c_str()) == 0; });
}

}  // namespace

TestCgroup::TestCgroup() : mount_(cgroup2_mount()) {
  std::string folder = mount_ + own_cgroup() + "/perftally-test-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
  std::filesystem::permissions(folder, std::filesystem::perms{0755});
  path_ = folder.substr(mount_.size());
}

TestCgroup::~TestCgroup() {
  try {
    // Only the test's own processes are in there.
    std::ofstream(folder() + "/cgroup.kill") << 1;
    remove_cgroup_tree(folder());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s stays: %s\n", folder().c_str(), error.what());
  }
}

std::string TestCgroup::path(const std::string& name) const {
  return name.empty() ? path_ : path_ + "/" + name;
}

std::string TestCgroup::folder(const std::string& name) const {
  return mount_ + path(name);
}

std::string TestCgroup::make(const std::string& name) const {
  std::filesystem::create_directories(folder(name));
  return path(name);
}

void TestCgroup::remove(const std::string& name) const {
  remove_cgroup_tree(folder(name));
}

void TestCgroup::move(pid_t pid, const std::string& name) const {
  if (!(std::ofstream(folder(name) + "/cgroup.procs") << pid << std::flush))
    throw std::runtime_error("cannot move a process to " + path(name));
}

Words TestCgroup::inside(const std::string& name, const Words& command) const {
  return Words{"sh", "-c", R"(echo $$ >"$0" && exec "$@")", folder(name) + "/cgroup.procs"} +
         command;
}

}  // namespace perftally::test
