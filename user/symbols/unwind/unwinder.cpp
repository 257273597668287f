#include "symbols/unwind/unwinder.h"

#include <dwarf.h>
#include <linux/perf_event.h>

#include "symbols/symbolizer.h"
#include "symbols/unwind/cfi_table.h"

namespace perftally {
namespace {

constexpr std::size_t kMaxUnwindDepth = 1024;

struct Architecture {
  // perf's number for each register, indexed by its DWARF number.
  std::span<const unsigned> perf_numbers;
  // These three are DWARF numbers.
  unsigned instruction_pointer = 0;
  unsigned stack_pointer = 0;
  unsigned frame_pointer = 0;
  // Whether the saved frame pointer and the return address are always at the top of a frame.
  bool has_record_at_top = false;
  // Masks a return address, whose other bits may hold a pointer authentication code.
  std::uint64_t address_bits = 0;
};

constexpr auto kX86Numbers =
    std::to_array<unsigned>({0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8});
constexpr auto kArm64Numbers = [] {
  std::array<unsigned, 33> numbers{};
  for (unsigned i = 0; i < numbers.size(); ++i) numbers[i] = i;
  return numbers;
}();
constexpr Architecture kX86{kX86Numbers, 16, 7, 6, true, UINT64_MAX};
constexpr Architecture kArm64{kArm64Numbers, 32, 31, 29, false, (std::uint64_t{1} << 48) - 1};

const Architecture* architecture_named(std::string_view name) {
#if defined(__x86_64__)
  if (name.empty()) return &kX86;
#elif defined(__aarch64__)
  if (name.empty()) return &kArm64;
#endif
  if (name == "x86_64") return &kX86;
  return name == "aarch64" || name == "arm64" ? &kArm64 : nullptr;
}

// The value of a register or an expression, if it is known.
using MaybeWord = std::optional<std::uint64_t>;

MaybeWord combine(unsigned operation, std::uint64_t left, std::uint64_t right) {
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

// The registers of one frame and a copy of the stack, on which DWARF expressions are evaluated.
class FrameState {
 public:
  FrameState(Bytes stack, std::uint64_t stack_start) : stack_(stack), stack_start_(stack_start) {}

  // `number` is the register's DWARF number.
  MaybeWord get(std::uint64_t number) const {
    if (number >= values_.size() || (known_ >> number & 1) == 0) return std::nullopt;
    return values_[number];
  }

  void set(unsigned number, MaybeWord value) {
    if (number >= values_.size()) return;
    const std::uint64_t bit = std::uint64_t{1} << number;
    values_[number] = value.value_or(0);
    known_ = value ? known_ | bit : known_ & ~bit;
  }

  void forget_registers() { known_ = 0; }

  MaybeWord read(std::uint64_t address) const {
    std::uint64_t value = 0;
    const std::uint64_t offset = address - stack_start_;
    if (offset >= stack_.size() || stack_.size() - offset < sizeof value) return std::nullopt;
    std::memcpy(&value, &stack_[offset], sizeof value);
    return value;
  }

  bool is_below_stack(std::uint64_t address) const { return address < stack_start_; }

  // Returns nothing if the expression needs an unknown value, or an operation that compilers do not
  // use in CFI.
  MaybeWord evaluate(std::span<const Dwarf_Op> expression, MaybeWord cfa = {}) const {
    std::array<std::uint64_t, 8> values{};
    std::size_t size = 0;
    for (const Dwarf_Op& step : expression) {
      if (step.atom == DW_OP_stack_value) break;
      if (step.atom == DW_OP_drop && size > 0) {
        --size;
        continue;
      }
      MaybeWord result = operand(step, cfa);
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
    return size > 0 ? MaybeWord(values[size - 1]) : std::nullopt;
  }

 private:
  // Returns the value of an operation that pushes without popping.
  MaybeWord operand(const Dwarf_Op& step, MaybeWord cfa) const {
    const auto plus = [](MaybeWord base, std::uint64_t offset) {
      return base ? *base + offset : base;
    };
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

  Bytes stack_;
  std::uint64_t stack_start_;
  std::array<std::uint64_t, 33> values_{};
  std::uint64_t known_ = 0;
};

MaybeWord sampled_register(const UserState& state, unsigned perf_number) {
  const std::uint64_t bit = std::uint64_t{1} << perf_number;
  const auto index = static_cast<std::size_t>(std::popcount(state.register_mask & (bit - 1)));
  if ((state.register_mask & bit) == 0 || index >= state.registers.size()) return std::nullopt;
  return state.registers[index];
}

class StackWalker {
 public:
  StackWalker(const UserState& state, const Architecture& cpu)
      : cpu_(cpu),
        floor_(sampled_register(state, cpu.perf_numbers[cpu.stack_pointer]).value_or(0)),
        frame_(state.stack, floor_) {
    for (unsigned i = 0; i < cpu.perf_numbers.size(); ++i)
      frame_.set(i, sampled_register(state, cpu.perf_numbers[i]));
  }

  // 0 if it is not known.
  std::uint64_t address() const { return frame_.get(cpu_.instruction_pointer).value_or(0); }

  // Each step function moves to the caller's frame, and returns false if it cannot.
  bool step(const CfiRow& row) {
    const MaybeWord top = cfa(row);
    if (row.is_outermost || !top || *top < floor_) return false;
    FrameState caller = frame_;
    caller.set(cpu_.stack_pointer, top);
    for (const CfiRow::Saved& saved : row.saved) {
      MaybeWord value = frame_.evaluate(saved.expression, top);
      const unsigned last = saved.expression.back().atom;
      if (value && last != DW_OP_stack_value && last != DW_OP_regx) {
        // In an epilogue, the CFI still points at slots that have been popped.
        if (frame_.is_below_stack(*value)) continue;
        value = frame_.read(*value);
      }
      caller.set(saved.number, value);
    }
    const std::uint64_t next = caller.get(row.return_register).value_or(0) & cpu_.address_bits;
    if (next == address() && *top == floor_) return false;
    frame_ = caller;
    return move_to(next, *top);
  }

  // Steps over a frame that saves no register and has the return address at its top.
  bool step_over(unsigned bytes) {
    const MaybeWord bottom = frame_.get(cpu_.stack_pointer);
    if (!bottom) return false;
    const std::uint64_t top = *bottom + bytes;
    frame_.set(cpu_.stack_pointer, top);
    return move_to(frame_.read(top - 8).value_or(0), top);
  }

  bool step_by_frame_pointer() {
    const std::uint64_t record = frame_.get(cpu_.frame_pointer).value_or(0);
    if (record < floor_ || record % 8 != 0) return false;
    frame_.forget_registers();
    frame_.set(cpu_.frame_pointer, frame_.read(record));
    if (cpu_.has_record_at_top) frame_.set(cpu_.stack_pointer, record + 16);
    return move_to(frame_.read(record + 8).value_or(0) & cpu_.address_bits, record + 16);
  }

 private:
  MaybeWord cfa(const CfiRow& row) const {
    if (const MaybeWord top = frame_.evaluate(row.cfa)) return top;
    const MaybeWord record = frame_.get(cpu_.frame_pointer);
    if (!record || frame_.get(cpu_.stack_pointer)) return std::nullopt;
    // The frame pointer points at its own saved value, and the CFI gives that slot's offset from
    // the CFA.
    for (const CfiRow::Saved& saved : row.saved)
      if (saved.number == cpu_.frame_pointer)
        if (const MaybeWord offset = frame_.evaluate(saved.expression, 0)) return *record - *offset;
    return std::nullopt;
  }

  bool move_to(std::uint64_t address, std::uint64_t floor) {
    frame_.set(cpu_.instruction_pointer, address);
    floor_ = floor;
    return address != 0;
  }

  const Architecture& cpu_;
  // No caller's frame is below this.
  std::uint64_t floor_;
  FrameState frame_;
};

}  // namespace

void unwind(const UserState& state, const AddressSpace& space, std::string_view architecture,
            const std::function<JitMap&()>& jit_map, std::vector<std::uint64_t>& addresses) {
  const Architecture* cpu = architecture_named(architecture);
  if (cpu == nullptr) return;
  StackWalker walker(state, *cpu);
  if (walker.address() == 0) return;
  bool has_updated = false;
  const auto jit_frame_bytes = [&](std::uint64_t address) {
    JitMap& map = jit_map();
    if (!map.has_name_at(address) && !std::exchange(has_updated, true)) map.update();
    return map.frame_bytes_at(address);
  };
  bool is_exact = true;
  for (std::size_t depth = 0; depth < kMaxUnwindDepth; ++depth) {
    const std::uint64_t address = walker.address() - (is_exact ? 0 : 1);
    const Region* region = space.find(address);
    const CfiRow* row = region != nullptr && region->binary
                            ? region->binary->cfi_row(address + region->to_offset)
                            : nullptr;
    // A signal handler returns to the first byte of the sigreturn trampoline, which has made no
    // call.
    is_exact = row != nullptr && row->is_signal;
    addresses.push_back(is_exact ? walker.address() : address);
    if (state.abi != PERF_SAMPLE_REGS_ABI_64 || (region == nullptr && depth > 0)) return;
    const bool is_jit = region != nullptr && !region->binary;
    if (const unsigned bytes = is_jit && cpu == &kX86 ? jit_frame_bytes(address) : 0; bytes > 0) {
      if (!walker.step_over(bytes)) return;
    } else if (!(row != nullptr ? walker.step(*row) : walker.step_by_frame_pointer())) {
      return;
    }
  }
}

std::uint64_t unwind_register_mask() {
  std::uint64_t mask = 0;
  if (const Architecture* cpu = architecture_named({}))
    for (const unsigned number : cpu->perf_numbers) mask |= std::uint64_t{1} << number;
  return mask;
}

}  // namespace perftally
