#include "cli/output/rescue_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/fd.h"
#include "cli/output/destination.h"

namespace perftally {
namespace {

// The rest of NAME_MAX is for the prefix.
constexpr std::size_t kMaxRescueSuffixBytes = 200;

bool try_rescue_at(std::string& path, std::size_t suffix_size,
                   const std::function<void(const Sink&)>& write) {
  const Fd file(mkostemps(path.data(), static_cast<int>(suffix_size), O_CLOEXEC));
  if (!file) return false;
  try {
    Destination destination(std::nullopt, file.get());
    write([&](std::string_view text) { destination.write(text); });
    destination.commit();
    return true;
  } catch (const std::exception&) {
    unlink(path.c_str());
    return false;
  }
}

}  // namespace

std::optional<std::string> write_rescue_file(const std::string& intended_path,
                                             const std::function<void(const Sink&)>& write) {
  std::string name = std::filesystem::path(intended_path).filename();
  if (name.size() > kMaxRescueSuffixBytes) name.erase(0, name.size() - kMaxRescueSuffixBytes);
  // Try several, because the first may be on the disk that is full.
  for (const char* directory : std::initializer_list<const char*>{secure_getenv("TMPDIR"), "/tmp",
                                                                  "/var/tmp", "/dev/shm"}) {
    if (directory == nullptr || *directory == '\0') continue;
    std::string path = fmt::format("{}/perftally-XXXXXX-{}", directory, name);
    if (try_rescue_at(path, name.size() + 1, write)) return path;
  }
  return std::nullopt;
}

}  // namespace perftally
