// `report` on files that are cut short, damaged, or not recordings at all.
#include <random>

#include "support/run_report.h"

namespace perftally::test {
namespace {

// Where the file header keeps its numbers.
constexpr std::size_t kHeaderSizeAt = 8, kAttrSizeAt = 16, kAttrsAt = 24, kAttrsSizeAt = 32,
                      kDataAt = 40, kDataSizeAt = 48;
constexpr std::size_t kPlainSampleSize = 40;

PerfFile thirty_samples(const FileVariant& form = {}) {
  PerfFile file = ticks_file(form);
  file.machine(four_dies());
  for (std::uint64_t time = 1; time <= 30; ++time) file.sample({{7, 7, time}, 5});
  return file;
}

std::string with_word(std::string bytes, std::size_t at, std::uint64_t value) {
  return bytes.replace(at, 8, Bytes().u64(value).str());
}

// `where` is the offset, if only one is right.
void expect_damage(const Outcome& outcome, std::optional<std::size_t> where = {}) {
  EXPECT_EQ(outcome.status, 125);
  EXPECT_EQ(outcome.out, "");
  const std::string words = "damaged at offset ";
  ASSERT_TRUE(contains(outcome.err, words));
  const std::size_t offset =
      std::stoull(outcome.err.substr(outcome.err.find(words) + words.size()));
  EXPECT_EQ(offset, where.value_or(offset)) << outcome.err;
}

TEST(ReportTruncated, InTheDataGivesTheWholeRecordsAndAWarning) {
  for (const bool pipe : {false, true}) {
    const PerfFile file = thirty_samples({.pipe = pipe});
    const std::size_t start = file.offset() - file.records().size();
    for (std::size_t kept = 1; kept < 30 * kPlainSampleSize; kept += kept < 90 ? 3U : 97U) {
      SCOPED_TRACE(testing::Message() << "pipe " << pipe << ", " << kept << " bytes of data");
      const Outcome outcome = report_bytes(file.bytes().substr(0, start + kept));
      const auto whole = static_cast<std::int64_t>(kept / kPlainSampleSize);
      EXPECT_EQ(grand_total(result_of(outcome)), (Sum{whole, 5 * whole}));
      // A pipe that ends between two records cannot be recognized as truncated.
      EXPECT_EQ(static_cast<bool>(contains(outcome.err, "cut short")),
                !pipe || kept % kPlainSampleSize != 0);
    }
  }
}

TEST(ReportTruncated, InCompressedDataGivesWhatCanBeUnpacked) {
  for (const FileVariant& form : all_file_variants()) {
    if (form.compression == 0) continue;
    SCOPED_TRACE(describe(form));
    const PerfFile file = thirty_samples(form);
    const Outcome outcome = report_bytes(file.bytes().substr(0, file.offset() - 3));
    EXPECT_TRUE(contains(outcome.err, "cut short"));
    // The last record holds the last 89 bytes.
    EXPECT_GE(grand_total(result_of(outcome)).samples, 27);
  }
}

TEST(ReportTruncated, InARecordInsideCompressedOnesGivesAWarning) {
  PerfFile file = thirty_samples({.pipe = true, .compression = record_type::kCompressed2});
  file.append(thirty_samples().records().substr(0, 20), true);
  const Outcome outcome = report_bytes(file.bytes());
  EXPECT_TRUE(contains(outcome.err, "cut short"));
  EXPECT_EQ(grand_total(result_of(outcome)), (Sum{30, 150}));
}

TEST(ReportTruncated, InTheFeaturesGivesAllSamplesAndAWarning) {
  const PerfFile file = thirty_samples();
  const std::string bytes = file.bytes();
  for (std::size_t size = file.offset(); size < bytes.size(); size += 61) {
    SCOPED_TRACE(size);
    const Outcome outcome = report_bytes(bytes.substr(0, size));
    EXPECT_TRUE(contains(outcome.err, "cut short"));
    EXPECT_EQ(grand_total(result_of(outcome)), (Sum{30, 150}));
  }
}

TEST(ReportTruncated, BeforeTheFirstEventIsNeverASilentSuccess) {
  for (const bool pipe : {false, true})
    for (const std::size_t size : {0U, 4U, 8U, 15U, 16U, 20U, 60U, 103U, 104U, 110U, 140U}) {
      const Outcome outcome = report_bytes(thirty_samples({.pipe = pipe}).bytes().substr(0, size));
      EXPECT_TRUE(outcome.status == 125 ||
                  (outcome.status == 0 && contains(outcome.err, "cut short")))
          << "pipe " << pipe << ", " << size << " bytes: " << outcome.err;
    }
}

// perf writes the size of the data, and the features, only when it ends.
TEST(ReportTruncated, AKilledPerfsFileIsReadToItsEnd) {
  for (const FileVariant& form : all_file_variants()) {
    if (form.pipe) continue;
    SCOPED_TRACE(describe(form));
    const PerfFile file = thirty_samples(form);
    const Outcome outcome =
        report_bytes(with_word(file.bytes(), kDataSizeAt, 0).substr(0, file.offset()));
    EXPECT_TRUE(contains(outcome.err, "cut short"));
    EXPECT_EQ(grand_total(result_of(outcome)), (Sum{30, 150}));
  }
}

// perf reserves space for the table of features, and then writes the features, the table, and the
// header, in that order.
TEST(ReportTruncated, APerfKilledWhileItWroteTheFeaturesLeavesAllSamples) {
  const PerfFile file = thirty_samples();
  const std::string with_table = with_word(file.bytes(), kDataSizeAt, 0);
  // Six features, each with an offset and a size.
  const std::string without_table = std::string(with_table).replace(file.offset(), 96, 96, '\0');
  for (const std::string& bytes : {with_table, without_table}) {
    const Outcome outcome = report_bytes(bytes);
    EXPECT_TRUE(contains(outcome.err, "cut short"));
    EXPECT_EQ(grand_total(result_of(outcome)), (Sum{30, 150}));
  }
}

TEST(ReportDamage, ARecordTooShortForItsKindGivesItsOffset) {
  const std::vector<std::pair<std::uint32_t, std::uint64_t>> headers{
      {PERF_RECORD_SAMPLE, 0},  {PERF_RECORD_SAMPLE, 7},    {PERF_RECORD_SAMPLE, 32},
      {PERF_RECORD_FORK, 16},   {PERF_RECORD_COMM, 8},      {200, 0},
      {record_type::kStat, 16}, {record_type::kAuxtrace, 8}};
  for (const bool pipe : {false, true})
    for (const auto& [type, size] : headers) {
      SCOPED_TRACE(testing::Message() << "pipe " << pipe << ", type " << type << ", size " << size);
      PerfFile file = thirty_samples({.pipe = pipe});
      const std::size_t offset = file.offset();
      file.append(file.body().u32(type).u16(0).u16(size).str());
      file.append(std::string(std::max<std::size_t>(size, 8) - 8, '\0'));
      file.sample({{7, 7, 31}});
      expect_damage(report_bytes(file.bytes()), offset);
    }
}

TEST(ReportDamage, ALengthThatOverrunsItsSampleGivesTheSamplesOffset) {
  for (const std::uint64_t part : {PERF_SAMPLE_READ, PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_RAW,
                                   PERF_SAMPLE_BRANCH_STACK, PERF_SAMPLE_STACK_USER})
    // Multiplied by the size of an entry, the second wraps round to a length that fits.
    for (const std::uint64_t length : {1000ULL, 1ULL << 61, ~0ULL}) {
      if (part == PERF_SAMPLE_RAW && static_cast<std::uint32_t>(length) == 0) continue;
      SCOPED_TRACE(testing::Message() << "part " << part << ", length " << length);
      PerfFile file;
      file.event("ticks", sampling_attr(part | PERF_SAMPLE_WEIGHT, PERF_FORMAT_GROUP), {1});
      const std::size_t offset = file.offset();
      file.record(PERF_RECORD_SAMPLE, file.body().u64(length).u64(1).u64(1).u64(1));
      expect_damage(report_bytes(file.bytes()), offset);
    }
}

TEST(ReportDamage, NonsenseSizesInTheHeaderAreAnErrorInBoundedMemory) {
  const PerfFile file = thirty_samples();
  // The one attribute ends with the offset and the size of its ids, and the data follows.
  const std::size_t ids_at = file.offset() - file.records().size() - 16;
  for (const std::size_t at : {kHeaderSizeAt, kAttrSizeAt, kAttrsAt, kAttrsSizeAt, kDataAt,
                               kDataSizeAt, ids_at, ids_at + 8})
    for (const std::uint64_t value : {144ULL << 24, 144ULL << 55, ~0ULL}) {
      SCOPED_TRACE(testing::Message() << value << " at " << at);
      const Outcome outcome = report_bytes(with_word(file.bytes(), at, value));
      // Data that begins at 2 GB may as well mean that the file was cut before it.
      if (at == kDataAt && value == 144ULL << 24)
        EXPECT_EQ(outcome.status, 125);
      else
        expect_damage(outcome);
    }
  for (const std::size_t at : {kHeaderSizeAt, kAttrSizeAt, kAttrsSizeAt})
    for (const std::uint64_t value : {0U, 9U}) {
      SCOPED_TRACE(testing::Message() << value << " at " << at);
      expect_damage(report_bytes(with_word(file.bytes(), at, value)));
    }
}

TEST(ReportDamage, NonsenseCountsInAFeatureAreAnErrorInBoundedMemory) {
  for (const bool pipe : {false, true})
    for (const unsigned bit : {feature_bit::kNrCpus, feature_bit::kEventDesc,
                               feature_bit::kCpuTopology, feature_bit::kNumaTopology}) {
      SCOPED_TRACE(testing::Message() << "pipe " << pipe << ", feature " << bit);
      PerfFile file = thirty_samples({.pipe = pipe});
      file.feature(bit, file.body().u32(0x7fffffff).u32(0x7fffffff).u64(~0ULL));
      expect_damage(report_bytes(file.bytes(), {"--by", "die,node"}));
    }
}

// The start of a zstd frame whose window has 2 to that power of bytes.
Bytes zstd_frame(std::uint64_t window_log) {
  return Bytes().u32(0xfd2fb528).number(0, 1).number((window_log - 10) << 3, 1);
}

TEST(ReportDamage, BadCompressedDataGivesItsRecordsOffset) {
  const std::vector<std::pair<std::uint32_t, Bytes>> records{
      {record_type::kCompressed, Bytes().raw("this is not zstd")},
      {record_type::kCompressed, zstd_frame(31).number(0, 2).u64(0)},
      {record_type::kCompressed2, Bytes().u64(~0ULL).u64(0)}};
  for (const auto& [type, contents] : records) {
    PerfFile file = ticks_file({.compression = type});
    const std::size_t offset = file.offset();
    file.record(type, contents);
    expect_damage(report_bytes(file.bytes()), offset);
  }
}

TEST(ReportDamage, ARecordThatUnpacksToMoreThanFitsInMemoryIsStreamed) {
  // A literal block holds the header of an unknown record, and a block of one repeated byte the
  // rest.
  Bytes blocks = zstd_frame(17);
  for (int record = 0; record < 4300; ++record) {
    blocks.number(8 << 3, 3).u32(60).u16(0).u16(65528);
    blocks.number(65520 << 3 | 2, 3).number(0, 1);
  }
  PerfFile file = ticks_file({.compression = record_type::kCompressed});
  file.record(record_type::kCompressed, blocks);
  EXPECT_EQ(result_of(report_bytes(file.bytes())).skipped.at("records"), 4300);
}

TEST(ReportDamage, RandomBytesNeverCrashIt) {
  std::mt19937 random(1);
  for (const FileVariant& form : all_file_variants()) {
    const std::string whole = thirty_samples(form).bytes();
    for (int attempt = 0; attempt < 25; ++attempt) {
      std::string bytes = whole;
      for (int change = 0; change < 4; ++change) {
        const std::size_t at = random() % bytes.size();
        bytes[at] = static_cast<char>(random());
      }
      const Outcome outcome = report_bytes(bytes);
      SCOPED_TRACE(describe(form) + ", attempt " + std::to_string(attempt));
      EXPECT_TRUE(outcome.status == 0 || outcome.status == 125) << outcome.status;
      EXPECT_FALSE(contains(outcome.err, "bad_alloc"));
    }
  }
}

TEST(ReportDamage, AFileThatIsNotARecordingIsAnErrorThatNamesIt) {
  const TempDir folder;
  for (const std::string& path : {folder / "missing", folder.path(), folder.write("empty", ""),
                                  folder.write("text", std::string(500, 'x'))}) {
    const Outcome outcome = report_path(path);
    EXPECT_EQ(outcome.status, 125);
    EXPECT_TRUE(contains(outcome.err, path));
  }
}

}  // namespace
}  // namespace perftally::test
