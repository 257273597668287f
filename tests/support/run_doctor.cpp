#include "support/run_doctor.h"

#include <nlohmann/json.hpp>
#include <stdexcept>

namespace perftally::test {

std::string DiagnosisJson::command(const std::string& check, const std::string& word) const {
  const std::string sudo = uid == 0 ? "" : "sudo ";
  for (const std::string& line : checks.at(check).commands)
    if (line.find(word) != std::string::npos)
      return line.starts_with(sudo) ? line.substr(sudo.size()) : line;
  throw std::runtime_error("no fix of " + check + " has " + word + ": " + checks.at(check).finding +
                           "; " + checks.at(check).advice);
}

DiagnosisJson parse_diagnosis(const Outcome& outcome) {
  if (outcome.status != 0 || !outcome.err.empty())
    throw std::runtime_error("doctor ended with " + std::to_string(outcome.status) + ": " +
                             outcome.err);
  const auto document = nlohmann::json::parse(outcome.out);
  DiagnosisJson diagnosis{.uid = document.at("uid"), .capabilities = document.at("capabilities")};
  for (const auto& one : document.at("checks")) {
    const DiagnosisJson::Check check{one.at("status"), one.at("finding"),
                                     one.value("commands", Words()), one.value("advice", "")};
    const bool lacks = check.status == "missing" || check.status == "limited";
    if (lacks == (check.commands.empty() && check.advice.empty()))
      throw std::runtime_error("the fix does not fit the status in " + one.dump());
    diagnosis.checks.emplace(one.at("name"), check);
  }
  for (const auto& one : document.at("engines"))
    diagnosis.engines.emplace(one.at("request"), one.value("engine", ""));
  return diagnosis;
}

DiagnosisJson run_doctor_json(const Words& perftally, const std::function<void()>& prepare) {
  return parse_diagnosis(run(perftally + Words{"doctor", "--format", "json"}, prepare));
}

}  // namespace perftally::test
