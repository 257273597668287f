#include "commands/list/list_json.h"

#include <nlohmann/json.hpp>

namespace perftally::test {

std::map<std::string, ListedJson> parse_listing(const std::string& text) {
  const auto document = nlohmann::json::parse(text);
  std::map<std::string, ListedJson> listing;
  for (const auto& event : document.at("events")) {
    ListedJson listed{event.at("kind"), event.at("description"), event.at("unit"),
                      event.value("reason", "")};
    if (event.contains("opens")) listed.opens = event.at("opens").get<bool>();
    listed.user_only = event.value("user_only", false);
    if (!listing.emplace(event.at("name"), listed).second)
      throw std::runtime_error("listed twice: " + event.dump());
  }
  return listing;
}

}  // namespace perftally::test
