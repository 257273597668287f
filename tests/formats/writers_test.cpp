// The text of each format.
#include "formats/escape.h"
#include "formats/writer.h"
#include "support/product.h"
#include "support/property.h"

namespace perftally::test {
namespace {

Report example(const Words& names) {
  Snapshot snapshot{.elapsed_ns = 1'500'000'000, .rows = Rows(2)};
  for (const std::string& name : names) {
    const std::size_t row = snapshot.rows.size();
    const int tid = 411 + static_cast<int>(row);
    const auto cells = snapshot.rows.cells(
        snapshot.rows.append({.pid = Pid{410}, .tid = Tid{tid}, .comm = Comm(name)}));
    cells[0] = {(row + 1) * 1'000'000, 1, 1, row + 1};
    cells[1] = {(row + 1) * 1000, 1, 1, 0};
  }
  snapshot.totals.events = snapshot.rows.sums();
  snapshot.totals.events[1].count += 7;
  snapshot.totals.losses.threads = 1;
  return reconcile({{.engine = "inherit", .keys = {.thread = true}, .sampling = true},
                    {{.name = "cpu-clock", .unit = "ns", .column = 0},
                     {.name = "cycles"},
                     {.name = "faults", .column = 1}}},
                   snapshot);
}

std::string text_of(const Report& report, const OutputOptions& options) {
  std::string text;
  write_report(report, options, true, [&](std::string_view piece) { text += piece; });
  return text;
}

TEST(Table, IsSortedAndCutToItsTopRows) {
  EXPECT_EQ(text_of(example({"a", "b", "日本語", "esc\x1b[2J"}), {.top_rows = 2}),
            "PID  TID  COMMAND     cpu-clock (ms)   share  faults\n"
            "410  414  esc\\x1b[2J            4.00   40.0%   4,000\n"
            "410  413  日本語                3.00   30.0%   3,000\n"
            "(2 more)                        3.00   30.0%   3,000\n"
            "unattributed                    0.00    0.0%       7\n"
            "----------------------------------------------------\n"
            "total, 4 threads               10.00  100.0%  10,007\n"
            "1.500 s elapsed, inherit engine, 10 samples of cpu-clock; --all-rows shows every row\n"
            "<not supported>: cycles\n"
            "losses: 1 thread\n");
}

TEST(Table, SaysWhenValuesAreScaledOrMissing) {
  const Snapshot snapshot{.totals = {.events = {{500, 100, 25}, {0, 100, 0}}}, .rows = Rows(2)};
  const RunInfo run{{.engine = "user"}, {{.name = "a", .column = 0}, {.name = "b", .column = 1}}};
  EXPECT_EQ(text_of(reconcile(run, snapshot), {}),
            "        2,000    a\n"
            "<not counted>    b\n"
            "0.000 s elapsed, user engine\n"
            "a ran 25.0% of the time; its values are scaled up\n");

  const Result json = parse_result(text_of(reconcile(run, snapshot), {.format = Format::kJson}));
  EXPECT_EQ(json.events.at("b").status, "not counted");
  EXPECT_FALSE(json.events.at("b").fields.contains("total"));
}

TEST(Csv, HasALineForEachValueAndNoFormula) {
  EXPECT_EQ(text_of(example({"a,\"b\"\nc", "=1+1"}), {.format = Format::kCsv}),
            "event,pid,tid,comm,value,scaled,unit,samples,status\n"
            "cpu-clock,410,412,'=1+1,2000000,2000000,ns,2,counted\n"
            "faults,410,412,'=1+1,2000,2000,,0,counted\n"
            "cpu-clock,410,411,\"a,\"\"b\"\"\nc\",1000000,1000000,ns,1,counted\n"
            "faults,410,411,\"a,\"\"b\"\"\nc\",1000,1000,,0,counted\n"
            "cycles,,,,,,,,not supported\n"
            "faults,,,,7,7,,0,unattributed\n");
}

TEST(Json, HasTheFieldsOfSchemaOne) {
  const Result result = parse_result(text_of(example({"a\"\xe2\x82"}), {.format = Format::kJson}));
  using Fields = std::set<std::string>;
  EXPECT_EQ(result.events.at("faults").fields,
            (Fields{"name", "status", "unit", "total", "scaled", "unattributed", "samples",
                    "enabled_ns", "running_ns"}));
  EXPECT_EQ(result.events.at("cycles").fields, (Fields{"name", "status", "unit"}));
  EXPECT_EQ(result.rows.at(0).fields,
            (Fields{"event", "pid", "tid", "comm", "value", "scaled", "samples"}));
  EXPECT_EQ(result.rows.at(0).comm, "a\"\uFFFD");
  EXPECT_EQ(result.duration_ns, 1'500'000'000);
}

TEST(Names, OfAnyBytesStayText) {
  expect_property([](const std::string& name) {
    Report report = example({name});
    report.interval_end_ns = report.duration_ns;
    RC_ASSERT(parse_intervals(text_of(report, {.format = Format::kJson})).size() == 1U);
    const std::string table = text_of(report, {});
    RC_ASSERT(std::count_if(table.begin(), table.end(), [](unsigned char c) { return c < ' '; }) ==
              8);
  });
  EXPECT_EQ(printable("a\xc2\x9b\u2028\x7f"), "a\\u009b\\u2028\\x7f");
}

}  // namespace
}  // namespace perftally::test
