// The constants of the perf.data format that the kernel's headers lack. The record decoder and
// user/perfdata use them.
#pragma once

#include <cstdint>

namespace perftally {

// "PERFILE2", as a little-endian machine reads it.
inline constexpr std::uint64_t kFileMagic = 0x32454c4946524550;
inline constexpr std::uint64_t kPipeHeaderSize = 16;
inline constexpr std::uint64_t kFileHeaderSize = 104;
inline constexpr std::uint32_t kLastKernelRecord = 22;
inline constexpr std::uint8_t kMaxRecordBuildIdBytes = 20;

// The records that perf adds to the kernel's.
enum class ToolRecord : std::uint32_t {
  kAttr = 64,
  kTracingData = 66,
  kBuildId = 67,
  kFinishedRound = 68,
  kIdIndex = 69,
  kTraceInfo = 70,
  kTrace = 71,
  kThreadMap = 73,
  kCpuMap = 74,
  kStatConfig = 75,
  kStat = 76,
  kStatRound = 77,
  kEventUpdate = 78,
  kFeature = 80,
  kCompressed = 81,
  kCompressed2 = 83,
  kFirst = kAttr,
  kLast = 86,
};

// The feature sections (perf's HEADER_ bits) that describe a recording.
enum class Feature : std::uint64_t {
  kTracingData = 1,
  kBuildIds = 2,
  kHostname = 3,
  kKernelRelease = 4,
  kArchitecture = 6,
  kCpuCount = 7,
  kCommandLine = 11,
  kEventNames = 12,
  kCpuTopology = 13,
  kNumaTopology = 14,
  kDirFormat = 24,
  kLast = 34,
};

struct FileSection {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  std::uint64_t end() const { return offset + size; }
};

}  // namespace perftally
