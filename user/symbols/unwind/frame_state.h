// The registers of one frame and a copy of the stack. The unwinder evaluates DWARF expressions on
// them.
#pragma once

#include <elfutils/libdw.h>

#include <array>
#include <optional>

#include "base/bytes.h"

namespace perftally {

class FrameState {
 public:
  using Value = std::optional<std::uint64_t>;

  FrameState(Bytes stack, std::uint64_t stack_start) : stack_(stack), stack_start_(stack_start) {}

  // `number` is the register's DWARF number.
  Value get(std::uint64_t number) const {
    if (number >= values_.size() || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }
  void set(unsigned number, Value value);
  void forget_registers() { known_ = 0; }

  Value read(std::uint64_t address) const;
  bool is_below_stack(std::uint64_t address) const { return address < stack_start_; }
  // Returns nothing if the expression needs an unknown value, or an operation that compilers do not
  // use in CFI.
  Value evaluate(std::span<const Dwarf_Op> expression, Value cfa = {}) const;

 private:
  Value operand(const Dwarf_Op& step, Value cfa) const;

  Bytes stack_;
  std::uint64_t stack_start_;
  std::array<std::uint64_t, 33> values_{};
  std::uint64_t known_ = 0;
};

}  // namespace perftally
