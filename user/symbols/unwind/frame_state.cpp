#include "symbols/unwind/frame_state.h"

#include <dwarf.h>

namespace perftally {
namespace {

FrameState::Value combine(unsigned operation, std::uint64_t left, std::uint64_t right) {
  const auto signed_left = static_cast<std::int64_t>(left);
  const auto signed_right = static_cast<std::int64_t>(right);
  switch (operation) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_and:
      return left & right;
    case DW_OP_or:
      return left | right;
    case DW_OP_shl:
      return right < 64 ? left << right : 0;
    case DW_OP_shr:
      return right < 64 ? left >> right : 0;
    case DW_OP_ge:
      return signed_left >= signed_right;
    case DW_OP_lt:
      return signed_left < signed_right;
    default:
      return std::nullopt;
  }
}

}  // namespace

void FrameState::set(unsigned number, Value value) {
  if (number >= values_.size()) return;
  const std::uint64_t bit = std::uint64_t{1} << number;
  values_[number] = value.value_or(0);
  known_ = value ? known_ | bit : known_ & ~bit;
}

FrameState::Value FrameState::read(std::uint64_t address) const {
  std::uint64_t value = 0;
  const std::uint64_t offset = address - stack_start_;
  if (offset >= stack_.size() || stack_.size() - offset < sizeof value) return std::nullopt;
  std::memcpy(&value, &stack_[offset], sizeof value);
  return value;
}

// Returns the value of an operation that pushes without popping.
FrameState::Value FrameState::operand(const Dwarf_Op& step, Value cfa) const {
  const auto plus = [](Value base, std::uint64_t offset) { return base ? *base + offset : base; };
  const unsigned atom = step.atom;
  if (atom == DW_OP_call_frame_cfa) return cfa;
  if (atom == DW_OP_bregx) return plus(get(step.number), step.number2);
  if (atom == DW_OP_regx) return get(step.number);
  if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
    return plus(get(atom - DW_OP_breg0), step.number);
  if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) return atom - DW_OP_lit0;
  if (atom >= DW_OP_const1u && atom <= DW_OP_consts) return step.number;
  return std::nullopt;
}

FrameState::Value FrameState::evaluate(std::span<const Dwarf_Op> expression, Value cfa) const {
  std::array<std::uint64_t, 8> values{};
  std::size_t size = 0;
  for (const Dwarf_Op& step : expression) {
    if (step.atom == DW_OP_stack_value) break;
    if (step.atom == DW_OP_drop && size > 0) {
      --size;
      continue;
    }
    Value result = operand(step, cfa);
    if (!result && size > 0) {
      const std::uint64_t top = values[--size];
      if (step.atom == DW_OP_plus_uconst)
        result = top + step.number;
      else if (step.atom == DW_OP_deref)
        result = read(top);
      else if (size > 0)
        result = combine(step.atom, values[--size], top);
    }
    if (!result || size == values.size()) return std::nullopt;
    values[size++] = *result;
  }
  return size > 0 ? Value(values[size - 1]) : std::nullopt;
}

}  // namespace perftally
