// The separators, layout and values of the streaming JSON writer.
#include "formats/json_writer.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "base/ids.h"

namespace perftally::test {
namespace {

std::string json_object(const std::function<void(JsonWriter&)>& write_members,
                        JsonWriter::Style style = JsonWriter::Style::kLines) {
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; }, style);
  json.object([&] { write_members(json); });
  return text;
}

TEST(JsonWriter, WritesEachTypeOfValue) {
  EXPECT_EQ(json_object([](JsonWriter& json) {
              json.key("all").array([&] {
                json.value(nullptr).value(false).value(-3).value(UINT64_MAX).value(Cpu{2});
                json.value(0.1).value(4.0).value(NAN).value("a\"\\\n\xff");
                json.value(std::optional<int>()).value(std::vector<std::vector<int>>{{1, 2}, {}});
              });
            }),
            R"({"all": [null, false, -3, 18446744073709551615, 2, 0.1, 4.0, null, )"
            R"("a\"\\\n\ufffd", null, [[1, 2], []]]})"
            "\n");
}

TEST(JsonWriter, AMemberThatIsLeftOutLeavesNoComma) {
  EXPECT_EQ(json_object([](JsonWriter& json) {
              json.flag("a", false).member_if(false, "b", 1).member_if("c", std::optional<int>());
              json.flag("d", true).member_if("e", std::optional(5)).flag("f", false);
            }),
            "{\"d\": true, \"e\": 5}\n");
}

TEST(JsonWriter, LinesAreIndentedByDepthUnlessTheStyleHasNone) {
  const auto write = [](JsonWriter& json) {
    json.member("a", 1).object_lines("b", std::vector{2, 3}, [&](int c) { json.member("c", c); });
  };
  EXPECT_EQ(json_object(write), "{\"a\": 1,\n \"b\": [\n  {\"c\": 2},\n  {\"c\": 3}]}\n");
  EXPECT_EQ(json_object(write, JsonWriter::Style::kOneLine),
            "{\"a\": 1, \"b\": [{\"c\": 2}, {\"c\": 3}]}\n");
}

TEST(JsonWriter, InAScriptTextCannotEndTheElementAndLargeCountsStayExact) {
  const auto write = [](JsonWriter& json) {
    json.member("a", "</script>").member("b", std::vector{(1ULL << 53U) - 1, 1ULL << 53U});
  };
  EXPECT_EQ(json_object(write, JsonWriter::Style::kScript),
            R"({"a":"\u003c/script>","b":[9007199254740991,"9007199254740992"]})"
            "\n");
}

TEST(JsonWriter, ALargeDocumentReachesTheSinkInBoundedPieces) {
  std::size_t size = 0;
  JsonWriter json([&](std::string_view piece) {
    EXPECT_LT(piece.size(), 100'000U);
    size += piece.size();
  });
  json.value(std::vector<int>(100'000, 7));
  EXPECT_EQ(size, 300'001U);
}

}  // namespace
}  // namespace perftally::test
