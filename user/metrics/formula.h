// Parses and evaluates the formulas of metrics (-M) and assertions (--assert).
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace perftally {

inline constexpr std::size_t kMaxFormulaBytes = 65536;
inline constexpr std::size_t kMaxFormulaDepth = 64;

// Empty if the value is not known.
using MetricValue = std::optional<double>;

struct Formula {
  // An event, a metric or `seconds`.
  struct Input {
    std::string name;
    // The name appears in bytes(), which converts an event from its own unit to bytes.
    bool in_bytes = false;
    bool operator==(const Input&) const = default;
  };
  enum class Operation {
    kNumber,
    kInput,
    kNegate,
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kMin,
    kMax
  };
  struct Step {
    Operation operation;
    double number = 0;
    std::size_t input = 0;
  };

  // Each distinct input, in order of first appearance.
  std::vector<Input> inputs;
  // The formula in postfix order.
  std::vector<Step> steps;

  // Empty if an input is empty, and after a division by 0 or an overflow.
  MetricValue value(std::span<const MetricValue> of_inputs) const;
};

// A recursive-descent parser. Each take_*() consumes text from the front.
class FormulaReader {
 public:
  explicit FormulaReader(std::string_view text);

  bool at_end();
  bool take(std::string_view token);
  // Consumes commas and line ends. Returns false if there are none.
  bool take_separator();
  // Consumes a letter followed by letters, digits and _ . -. Returns nothing if no letter is next.
  std::string take_metric_name();
  // Stops at the first token that cannot continue the formula.
  Formula take_formula();

  // Returns an error that quotes the text from the current position.
  Error expected(std::string_view wanted, std::string hint = {});

 private:
  void skip_blanks();
  std::size_t after_blanks(std::size_t at) const;
  void read_sum(std::size_t depth);
  void read_product(std::size_t depth);
  void read_operand(std::size_t depth);
  void read_call(const std::string& function, std::size_t depth);
  void read_number();
  void close_bracket();
  std::string read_name();
  std::size_t end_of_terms(std::size_t slash) const;
  void add_input(const Formula::Input& input);

  std::string_view text_;
  std::size_t at_ = 0;
  Formula formula_;
};

}  // namespace perftally
