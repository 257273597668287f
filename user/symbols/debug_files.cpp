#include "symbols/debug_files.h"

#include <fmt/core.h>
#include <zlib.h>

#include <cstdlib>

namespace perftally {
namespace {

constexpr const char* kSystemDebugFolder = "/usr/lib/debug";

std::uint32_t checksum_of(int fd) {
  constexpr std::size_t kBlockBytes = 1 << 18;
  uLong sum = 0;
  for (std::uint64_t offset = 0;; offset += kBlockBytes) {
    const std::string block = read_at(fd, offset, kBlockBytes);
    sum = crc32_z(sum, reinterpret_cast<const Bytef*>(block.data()), block.size());
    if (block.size() < kBlockBytes) return static_cast<std::uint32_t>(sum);
  }
}

bool belongs_to(const ElfFile& file, const ElfFacts& facts) {
  if (!facts.build_id.empty()) return file.build_id() == facts.build_id;
  return checksum_of(file.fd()) == facts.debug_checksum;
}

void add_paths_under(const std::string& folder, const std::string& home, const ElfFacts& facts,
                     std::vector<std::string>& paths) {
  if (!facts.build_id.empty()) paths.push_back(build_id_path(folder, facts.build_id) + ".debug");
  if (facts.debug_name.empty()) return;
  paths.push_back(fmt::format("{}/{}{}", folder, home, facts.debug_name));
  paths.push_back(fmt::format("{}/{}", folder, facts.debug_name));
}

}  // namespace

std::optional<ElfFile> find_debug_file(const std::string& path, const ElfFacts& facts,
                                       const DebugSearch& search,
                                       const std::function<bool(const ElfFile&)>& is_wanted) {
  const std::string home = path.substr(0, path.rfind('/') + 1);
  std::vector<std::string> paths;
  for (const std::string& folder : search.folders) {
    add_paths_under(folder, home, facts, paths);
    if (facts.build_id.empty()) continue;
    // A copy from before it was stripped, or a debug file that nobody linked to it.
    for (const char* ending : {"", ".debug"})
      paths.push_back(fmt::format("{}/{}{}", folder, path.substr(home.size()), ending));
  }
  std::vector<std::string> roots{""};
  if (search.root >= 0) roots.push_back(fmt::format("/proc/self/fd/{}", search.root));
  for (const std::string& root : roots) {
    add_paths_under(root + kSystemDebugFolder, home, facts, paths);
    if (!facts.build_id.empty() && !home.empty()) paths.push_back(root + path + ".debug");
    if (facts.debug_name.empty()) continue;
    paths.push_back(fmt::format("{}{}{}", root, home, facts.debug_name));
    paths.push_back(fmt::format("{}{}.debug/{}", root, home, facts.debug_name));
  }
  if (const std::string cache = perf_cache_folder(); !cache.empty() && !facts.build_id.empty())
    paths.push_back(build_id_path(cache, facts.build_id) + "/debug");
  for (const std::string& candidate : paths) {
    std::optional<ElfFile> file = ElfFile::open(open_regular(candidate));
    if (file && is_wanted(*file) && belongs_to(*file, facts)) return file;
  }
  return std::nullopt;
}

std::string build_id_path(const std::string& folder, const std::string& build_id) {
  const std::size_t cut = std::min<std::size_t>(2, build_id.size());
  return fmt::format("{}/.build-id/{}/{}", folder, build_id.substr(0, cut), build_id.substr(cut));
}

std::string perf_cache_folder() {
  const char* home = std::getenv("HOME");
  return home == nullptr ? std::string() : std::string(home) + "/.debug";
}

bool is_recorded_id(std::string_view recorded, std::string_view actual) {
  constexpr std::size_t kRecordedDigits = 40;
  if (actual.empty() || recorded.size() != kRecordedDigits)
    return !actual.empty() && recorded == actual;
  actual = actual.substr(0, kRecordedDigits);
  return recorded.starts_with(actual) &&
         recorded.find_first_not_of('0', actual.size()) == std::string_view::npos;
}

}  // namespace perftally
