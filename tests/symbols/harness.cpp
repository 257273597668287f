#include "symbols/harness.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/strings.h"
#include "support/property.h"

namespace perftally::test {

std::string output_of(Words command) {
  const Outcome outcome = run(std::move(command));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

std::string build_library(const TempDir& dir, const std::string& name, std::string_view source,
                          const Words& flags, const std::string& compiler) {
  const bool is_program = std::find(flags.begin(), flags.end(), "-static") != flags.end();
  output_of(Words{compiler, "-O2", "-nostdlib", "-fno-stack-protector", "-Wl,--build-id", "-o",
                  dir / name, dir.write(name + ".cpp", source)} +
            (is_program ? Words() : Words{"-shared", "-fPIC"}) + flags);
  return dir / name;
}

std::string build_named(const TempDir& dir, const std::string& function, const Words& flags) {
  return build_library(dir, function,
                       fmt::format("extern \"C\" int {}(int x) {{ return x * 7; }}", function),
                       flags);
}

std::uint64_t address_in(const std::string& file, const std::string& symbol) {
  const std::string listing = output_of({"readelf", "-sW", file});
  for (const std::string_view line : split(listing, "\n"))
    if (const auto fields = split(line, " "); fields.size() >= 8 && fields.back() == symbol)
      return parse_digits(fields[1], 16).value();
  ADD_FAILURE() << "no " << symbol << " in " << file;
  return 0;
}

std::string build_id_of(const std::string& file) {
  const std::string notes = output_of({"readelf", "-n", file});
  return notes.substr(notes.find("Build ID: ") + 10, 40);
}

MappingRecord mapping_of(const std::string& file, std::uint64_t base) {
  let_files_age();
  struct stat status {};
  stat(file.c_str(), &status);
  const std::string listing = output_of({"readelf", "-lW", file});
  for (const std::string_view line : split(listing, "\n")) {
    if (!line.starts_with("LOAD") || line.find(" E ") == std::string_view::npos) continue;
    const auto fields = split(line, " ");
    const std::uint64_t offset = parse_unsigned(fields[1]).value();
    return {.start = base + parse_unsigned(fields[2]).value() - offset % 4096,
            .size = parse_unsigned(fields[4]).value() + offset % 4096,
            .offset = offset - offset % 4096,
            .path = file,
            .major = major(status.st_dev),
            .minor = minor(status.st_dev),
            .inode = status.st_ino};
  }
  ADD_FAILURE() << "no code in " << file;
  return {};
}

Harness::Harness(const RecordedMachine* recorded, SymbolizeOptions symbolize_options)
    : symbolizer({recorded, std::move(symbolize_options)},
                 {.warn = [this](const std::string& text) { warnings.push_back(text); }}),
      is_live_(recorded == nullptr) {}

void Harness::poll() {
  symbolizer.poll(UINT64_MAX - 1);
}

Record Harness::record(Pid pid, Body body, std::optional<Tid> tid) {
  return {now_ns(), pid, tid.value_or(leader_of(pid)), std::move(body)};
}

void Harness::feed(const Record& record) {
  symbolizer.prefetch(record);
  symbolizer.apply_record(record);
}

void Harness::feed(Pid pid, Body body, std::optional<Tid> tid) {
  feed(record(pid, std::move(body), tid));
}

void Harness::sample(Pid pid, const RawStack& stack) {
  const auto locations = symbolizer.locate(pid, stack);
  samples_.emplace_back(locations.begin(), locations.end());
}

void Harness::sample(Pid pid, std::uint64_t address) {
  if (is_live_) {
    poll();
    symbolizer.advance(now_ns());
  }
  sample(pid, user_stack(std::span(&address, 1)));
}

void Harness::sample_between(Pid pid, std::uint64_t address, std::uint64_t first_ns,
                             std::uint64_t last_ns) {
  symbolizer.advance(first_ns);
  const auto locations = symbolizer.locate(pid, user_stack(std::span(&address, 1)), last_ns);
  samples_.emplace_back(locations.begin(), locations.end());
}

Words Harness::names() {
  code = symbolizer.symbolize(symbolizer.take_batch());
  Words stacks;
  for (const auto& locations : std::exchange(samples_, {})) {
    Words labels;
    for (const LocationId id : locations)
      for (const Frame& frame : code[id].frames) labels.push_back(code.label_of(frame));
    stacks.push_back(join(labels, ";"));
  }
  return stacks;
}

std::string Harness::name_at(Pid pid, std::uint64_t address) {
  sample(pid, address);
  return names().back();
}

std::uint64_t any_below(std::uint64_t limit) {
  return *rc::gen::resize(100, rc::gen::inRange<std::uint64_t>(0, limit));
}

Pid own_pid() {
  return Pid{getpid()};
}

}  // namespace perftally::test
