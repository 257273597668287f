#include "base/csv_reader.h"

#include <csv.h>
#include <fmt/core.h>

#include <memory>

#include "base/bytes.h"

namespace perftally {

std::vector<CsvRow> read_csv(std::string_view text, char separator) {
  using Table = std::vector<CsvRow>;
  const auto end_field = [](void* field, std::size_t size, void* table) {
    static_cast<Table*>(table)->back().emplace_back(static_cast<const char*>(field), size);
  };
  const auto end_row = [](int /*end*/, void* table) { static_cast<Table*>(table)->emplace_back(); };

  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, static_cast<unsigned char>(separator));
  Table table(1);
  if (csv_parse(&parser, text.data(), text.size(), end_field, end_row, &table) != text.size() ||
      csv_fini(&parser, end_field, end_row, &table) != 0)
    throw Malformed(fmt::format("row {} has a quote out of place", table.size()));
  table.pop_back();
  return table;
}

std::vector<CsvRow> read_csv_table(std::string_view text) {
  return read_csv(text.substr(text.find('\n')), ',');
}

}  // namespace perftally
