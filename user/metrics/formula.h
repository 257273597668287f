// The arithmetic of metrics and assertions: its syntax, and its value for given inputs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace perftally {

inline constexpr std::size_t kLongestFormulas = 65536;
inline constexpr std::size_t kDeepestFormula = 64;

// Empty if it is not known.
using Figure = std::optional<double>;

struct Formula {
  // An event, a metric or `seconds`.
  struct Input {
    std::string name;
    // It stands in bytes(), which takes an event out of its own unit.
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

  // Each once, in the order of the text.
  std::vector<Input> inputs;
  // Operands come before their operation.
  std::vector<Step> steps;

  // Empty if an input is, and after a division by 0 or an overflow.
  Figure value(std::span<const Figure> of_inputs) const;
};

// Takes formulas, and the words between them, off the front of a text.
class FormulaReader {
 public:
  explicit FormulaReader(std::string_view text);

  bool at_end();
  bool take(std::string_view mark);
  // Commas and line ends. False if there is none.
  bool take_separator();
  // Letters, digits and _ . -, after a first letter. Empty if none comes next.
  std::string take_title();
  // Ends before whatever cannot go on with it.
  Formula take_formula();

  // Quotes the text from where the reading stands.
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
