#include "metrics/formula.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/strings.h"

namespace perftally {
namespace {

using Operation = Formula::Operation;

constexpr const char* kFormulaHint =
    "a formula has events, metrics, numbers, + - * /, brackets, min(a, b) and max(a, b)";

bool is_decimal_digit(char c) {
  return c >= '0' && c <= '9';
}

bool begins_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

double apply_operation(Operation operation, double a, double b) {
  switch (operation) {
    case Operation::kAdd:
      return a + b;
    case Operation::kSubtract:
      return a - b;
    case Operation::kMultiply:
      return a * b;
    case Operation::kDivide:
      return a / b;
    default:
      return operation == Operation::kMin ? std::min(a, b) : std::max(a, b);
  }
}

}  // namespace

MetricValue Formula::value(std::span<const MetricValue> of_inputs) const {
  std::vector<double> stack;
  for (const Step& step : steps) {
    if (step.operation == Operation::kNumber) {
      stack.push_back(step.number);
    } else if (step.operation == Operation::kInput) {
      if (!of_inputs[step.input]) return std::nullopt;
      stack.push_back(*of_inputs[step.input]);
    } else if (step.operation == Operation::kNegate) {
      stack.back() = -stack.back();
    } else {
      const double right = stack.back();
      stack.pop_back();
      stack.back() = apply_operation(step.operation, stack.back(), right);
    }
    if (!std::isfinite(stack.back())) return std::nullopt;
  }
  // Adding 0 turns -0 into 0.
  return stack.back() + 0.0;
}

FormulaReader::FormulaReader(std::string_view text) : text_(text) {
  if (text.size() > kMaxFormulaBytes)
    throw Error(fmt::format("a formula is longer than {} bytes", kMaxFormulaBytes));
}

std::size_t FormulaReader::after_blanks(std::size_t at) const {
  return std::min(text_.find_first_not_of(kBlanks, at), text_.size());
}

void FormulaReader::skip_blanks() {
  at_ = after_blanks(at_);
}

bool FormulaReader::at_end() {
  return after_blanks(at_) == text_.size();
}

bool FormulaReader::take(std::string_view token) {
  if (!text_.substr(after_blanks(at_)).starts_with(token)) return false;
  at_ = after_blanks(at_) + token.size();
  return true;
}

bool FormulaReader::take_separator() {
  bool found = text_.substr(at_, after_blanks(at_) - at_).find('\n') != std::string_view::npos;
  while (take(",")) found = true;
  return found;
}

Error FormulaReader::expected(std::string_view wanted, std::string hint) {
  constexpr std::size_t kQuoted = 60;
  const std::string position =
      at_end() ? "at the end"
               : fmt::format("before '{}'", text_.substr(after_blanks(at_), kQuoted));
  return Error(fmt::format("expected {} {} in '{}'", wanted, position, trim(text_.substr(0, 200))),
               hint.empty() ? kFormulaHint : std::move(hint));
}

std::string FormulaReader::take_metric_name() {
  skip_blanks();
  const std::size_t start = at_;
  while (at_ < text_.size() &&
         (begins_name(text_[at_]) || (at_ > start && (is_decimal_digit(text_[at_]) ||
                                                      text_[at_] == '.' || text_[at_] == '-'))))
    ++at_;
  return std::string(text_.substr(start, at_ - start));
}

Formula FormulaReader::take_formula() {
  read_sum(0);
  return std::exchange(formula_, {});
}

void FormulaReader::read_sum(std::size_t depth) {
  read_product(depth);
  for (bool plus = false; (plus = take("+")) || take("-");) {
    read_product(depth);
    formula_.steps.push_back({plus ? Operation::kAdd : Operation::kSubtract});
  }
}

void FormulaReader::read_product(std::size_t depth) {
  read_operand(depth);
  for (bool times = false; (times = take("*")) || take("/");) {
    read_operand(depth);
    formula_.steps.push_back({times ? Operation::kMultiply : Operation::kDivide});
  }
}

void FormulaReader::read_operand(std::size_t depth) {
  if (depth > kMaxFormulaDepth)
    throw Error(fmt::format("a formula is nested more than {} deep", kMaxFormulaDepth),
                "give a part of it a name with -M");
  if (take("(")) {
    read_sum(depth + 1);
    return close_bracket();
  }
  if (take("-")) {
    read_operand(depth + 1);
    return formula_.steps.push_back({Operation::kNegate});
  }
  skip_blanks();
  if (!at_end() && (is_decimal_digit(text_[at_]) || text_[at_] == '.')) return read_number();
  const std::string name = read_name();
  if (take("(")) return read_call(lower(name), depth);
  add_input({name});
}

void FormulaReader::read_call(const std::string& function, std::size_t depth) {
  if (function == "bytes") {
    add_input({read_name(), true});
  } else if (function == "min" || function == "max") {
    read_sum(depth + 1);
    if (!take(",")) throw expected("a comma");
    read_sum(depth + 1);
    formula_.steps.push_back({function == "min" ? Operation::kMin : Operation::kMax});
  } else {
    throw Error(fmt::format("there is no function '{}'", function),
                "the functions are min, max and bytes");
  }
  close_bracket();
}

void FormulaReader::close_bracket() {
  if (!take(")")) throw expected("a ')'");
}

void FormulaReader::read_number() {
  double number = 0;
  const char* end = text_.data() + text_.size();
  const auto [stop, error] = std::from_chars(text_.data() + at_, end, number);
  if (error != std::errc() || (stop != end && (begins_name(*stop) || *stop == '%')))
    throw expected("a number", "numbers look like 5000, 0.5 or 2e9, with no unit");
  at_ = static_cast<std::size_t>(stop - text_.data());
  formula_.steps.push_back({Operation::kNumber, number});
}

// "msr/tsc/" is one event, but "a/b/c" divides. Returns the end of the PMU terms that begin at
// `slash`, or `slash` itself if none do.
std::size_t FormulaReader::end_of_terms(std::size_t slash) const {
  if (!text_.substr(slash).starts_with('/')) return slash;
  const std::size_t close = text_.find_first_of("/ \t\r\n()<>!*+", slash + 1);
  if (close == std::string_view::npos || text_[close] != '/') return slash;
  const std::string_view terms = text_.substr(slash, close - slash);
  std::size_t end = close + 1;
  // The next metric of a list may look like a term.
  const std::size_t equals = terms.find('=');
  if (equals < terms.find(',') && !terms.substr(equals).starts_with("==")) {
    while (end < text_.size() && begins_name(text_[end])) ++end;
    return end;
  }
  const std::size_t next = after_blanks(end);
  const bool ends_operand = next == text_.size() ||
                            std::string_view("/)<>=!*+-,").find(text_[next]) != std::string::npos ||
                            text_.substr(end, next - end).find('\n') != std::string::npos;
  return ends_operand ? end : slash;
}

std::string FormulaReader::read_name() {
  if (take("\"") || take("'")) {
    const std::size_t close = text_.find(text_[at_ - 1], at_);
    if (close == std::string_view::npos) throw expected("a closing quote");
    const std::size_t start = std::exchange(at_, close + 1);
    return std::string(trim(text_.substr(start, close - start)));
  }
  skip_blanks();
  if (at_end() || !begins_name(text_[at_])) throw expected("a name or a number");
  std::string name;
  for (; at_ < text_.size(); ++at_) {
    const char next = at_ + 1 < text_.size() ? text_[at_ + 1] : ' ';
    // perf's own formulas write page\-faults.
    if (text_[at_] == '\\' && next == '-')
      ++at_;
    else if (!begins_name(text_[at_]) && !is_decimal_digit(text_[at_]) && text_[at_] != '.' &&
             text_[at_] != ':' && (text_[at_] != '-' || !begins_name(next)))
      break;
    name += text_[at_];
  }
  const std::size_t slash = std::exchange(at_, end_of_terms(at_));
  return name.append(text_.substr(slash, at_ - slash));
}

void FormulaReader::add_input(const Formula::Input& input) {
  auto known = std::ranges::find(formula_.inputs, input);
  if (known == formula_.inputs.end()) known = formula_.inputs.insert(known, input);
  formula_.steps.push_back(
      {Operation::kInput, 0, static_cast<std::size_t>(known - formula_.inputs.begin())});
}

}  // namespace perftally
