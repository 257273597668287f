#include "model/tally.h"

#include <array>

#include "base/error.h"

namespace perftally {
namespace {

constexpr std::array kTallyFields{&Tally::count, &Tally::enabled_ns, &Tally::running_ns,
                                  &Tally::samples};
constexpr std::array kLossFields{&Losses::threads, &Losses::stacks, &Losses::records,
                                 &Losses::reads, &Losses::throttles};

void take_away(std::uint64_t& later, std::uint64_t earlier) {
  if (later < earlier)
    throw Error("a running total fell, so the results would be wrong",
                "this is a fault in perftally; another --engine may avoid it");
  later -= earlier;
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  for (const auto field : kTallyFields) this->*field += other.*field;
  return *this;
}

Tally& Tally::operator-=(const Tally& earlier) {
  for (const auto field : kTallyFields) take_away(this->*field, earlier.*field);
  return *this;
}

double Tally::multiplex_factor() const {
  if (running_ns == 0 || running_ns >= enabled_ns) return 1;
  return static_cast<double>(enabled_ns) / static_cast<double>(running_ns);
}

Losses& Losses::operator+=(const Losses& other) {
  for (const auto field : kLossFields) this->*field += other.*field;
  return *this;
}

Losses& Losses::operator-=(const Losses& earlier) {
  for (const auto field : kLossFields) take_away(this->*field, earlier.*field);
  return *this;
}

}  // namespace perftally
