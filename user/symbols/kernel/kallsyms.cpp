#include "symbols/kernel/kallsyms.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace perftally {

bool Kallsyms::read_block() {
  // Some functions do have the address 0. More such functions than this limit mean that
  // kptr_restrict hides the addresses.
  constexpr std::size_t kMaxZeroAddresses = 100;
  if (!file_) return false;
  std::array<char, 16384> block;
  const ssize_t size = read(file_.get(), block.data(), block.size());
  if (size <= 0 || (kernel_.empty() && hidden_functions_ > kMaxZeroAddresses)) {
    file_ = {};
    for (auto& [name, symbols] : modules_) std::ranges::stable_sort(symbols, {}, &Symbol::address);
    return false;
  }
  unread_.append(block.data(), static_cast<std::size_t>(size));
  std::size_t start = 0;
  for (std::size_t end = 0; (end = unread_.find('\n', start)) != std::string::npos; start = end + 1)
    add_line(std::string_view(unread_).substr(start, end - start));
  unread_.erase(0, start);
  return true;
}

// A line is "ADDRESS TYPE NAME", followed for a module's symbol by a tab and "[MODULE]".
void Kallsyms::add_line(std::string_view line) {
  Symbol symbol;
  const char* end = std::from_chars(line.data(), line.data() + line.size(), symbol.address, 16).ptr;
  line.remove_prefix(static_cast<std::size_t>(end - line.data()));
  if (line.size() < 4) return;
  const bool is_code = std::string_view("tTwW").find(line[1]) != std::string_view::npos;
  const std::size_t tab = line.find('\t', 3);
  const std::string_view name = line.substr(3, tab - 3);
  if (symbol.address == 0 && is_code) ++hidden_functions_;
  if (symbol.address == 0 || name.starts_with('$') || name.starts_with(".L")) return;
  const bool is_in_kernel = tab == std::string_view::npos;
  if (is_in_kernel) {
    if (symbol.address < highest_) return;
    highest_ = symbol.address;
    if (name == "_text" || name == "_stext") references_.emplace(name, symbol.address);
    if (name == "_etext" || name == "_einittext") is_past_text_ = true;
    if (name == "_sinittext") is_past_text_ = false;
  }
  const bool is_function =
      is_code && !name.starts_with("__pfx_") && !(is_in_kernel && is_past_text_);
  if (is_function) {
    symbol.name = static_cast<std::uint32_t>(names_.size());
    names_.append(name).push_back('\0');
  }
  if (!is_in_kernel) {
    modules_[std::string(line.substr(tab + 1))].push_back(symbol);
  } else if (is_function) {
    kernel_.push_back(symbol);
  } else if (!kernel_.empty() && kernel_.back().name != 0) {
    // Data that shares its address with a function does not end it.
    if (is_past_text_ || kernel_.back().address != symbol.address) kernel_.push_back(symbol);
  }
}

void Kallsyms::read_all() {
  while (read_block()) continue;
}

bool Kallsyms::has_addresses() {
  while (kernel_.empty() && read_block()) continue;
  return !kernel_.empty();
}

std::uint64_t Kallsyms::address_of_reference(const std::string& name) {
  // _text comes no later than _stext, and arm64 does not list it.
  while (!references_.contains(name) &&
         (!references_.contains("_stext") || highest_ == references_["_stext"]))
    if (!read_block()) break;
  const auto found = references_.find(name);
  return found == references_.end() ? 0 : found->second;
}

// If an address has several names, perf shows the last, and so does this.
std::string_view Kallsyms::name_in_kernel(std::uint64_t address) {
  while (highest_ <= address && read_block()) continue;
  const auto next = std::ranges::upper_bound(kernel_, address, {}, &Symbol::address);
  if (next == kernel_.begin() || next == kernel_.end()) return {};
  return &names_[std::prev(next)->name];
}

std::string_view Kallsyms::name_in_module(const std::string& module, std::uint64_t address) {
  constexpr std::uint64_t kPageBytes = 4096;
  read_all();
  const auto found = modules_.find(module);
  if (found == modules_.end()) return {};
  const Symbols& symbols = found->second;
  const auto next = std::ranges::upper_bound(symbols, address, {}, &Symbol::address);
  if (next == symbols.begin()) return {};
  const Symbol& symbol = *std::prev(next);
  // The end of the last function is unknown, but the rest of its page belongs to the module.
  if (next == symbols.end() && address / kPageBytes != symbol.address / kPageBytes) return {};
  return &names_[symbol.name];
}

}  // namespace perftally
