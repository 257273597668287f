// Every command's help with its examples, and the man page.
#include <fmt/core.h>

#include "base/strings.h"
#include "cli/help_text.h"
#include "support/fake/sysfs.h"
#include "support/product.h"

namespace perftally::test {
namespace {

// Runs shell commands in which perftally only parses its options. It adds --dry-run, which also
// resolves the events, or else --help, which takes effect after the other options.
class HelpExamples : public testing::Test {
 protected:
  HelpExamples() {
    sysfs_.write("devices/system/cpu/online", "0-7");
    sysfs_.write("kernel/tracing/events/sched/sched_switch/id", "316");
    sysfs_.write("kernel/tracing/events/syscalls/sys_enter_write/id", "700");
    sysfs_.add_pmu("cpu", {"type=4", "format/event=config:0-7", "format/umask=config:8-15",
                           "events/mem-loads=event=0xcd,umask=1"});
    sysfs_.add_pmu("uncore_imc_0",
                   {"type=17", "cpumask=0", "format/event=config:0-7", "format/umask=config:8-15",
                    "events/cas_count_read=event=4,umask=3", "events/cas_count_read.unit=MiB",
                    "events/cas_count_write=event=4,umask=12", "events/cas_count_write.unit=MiB"});
  }

  // Returns a line for each call of perftally: "parsed", or its error.
  std::string parse(const std::string& line, const char* option) const {
    const TempDir folder;
    const std::string script = fmt::format(
        R"(cd '{}'; PATH=; command_not_found_handle() {{ :; }}
           perftally() {{
             local said
             said=$(SYSFS_PATH='{}' '{}' "$1" {} "${{@:2}}" 2>&1) && said=parsed
             echo "$said" >&3
           }}
           exec 3>&1 >/dev/null
           {}
           wait)",
        folder.path(), sysfs_.path(), kPerftally, option, line);
    return run({"bash", "-c", script}).out;
  }

 private:
  FakeSysfs sysfs_;
};

TEST_F(HelpExamples, EveryCommandHasSomeAndEachParses) {
  ASSERT_GE(command_names().size(), 5U);
  for (const std::string& command : command_names()) {
    const HelpText help = help_of(command);
    EXPECT_GE(help.examples.size(), 2U) << command;
    for (const std::string& example : help.examples) {
      EXPECT_TRUE(contains(example, "perftally " + command));
      const char* option = help.options.contains("--dry-run") ? "--dry-run" : "--help";
      const std::string said = parse(example, option);
      const std::vector<std::string_view> lines = split(said, "\n");
      EXPECT_EQ(std::set(lines.begin(), lines.end()), std::set<std::string_view>{"parsed"})
          << example;
    }
  }
}

TEST_F(HelpExamples, AFaultyOneWouldBeFound) {
  EXPECT_TRUE(contains(parse("perftally report --dif a b", "--help"), "no option --dif"));
  EXPECT_TRUE(contains(parse("perftally report --by x | cat", "--help"), "unknown key"));
  EXPECT_TRUE(contains(parse("perftally stat -e cyclez -- ./job", "--dry-run"), "unknown event"));
}

TEST(Manual, HasEveryOptionAndExampleAsItIsTyped) {
  const TempDir folder;
  ASSERT_EQ(run({kPerftally, "manual", "-o", folder / "page"}).status, 0);
  // Use lines so long that no example is wrapped.
  const Outcome page =
      run({"groff", "-man", "-Tutf8", "-ww", "-P-cbou", "-rLL=300n", folder / "page"});
  EXPECT_EQ(page.err, "");
  for (const std::string& command : command_names()) {
    const std::size_t start = page.out.find("\nperftally " + command + "\n");
    ASSERT_NE(start, std::string::npos) << command;
    const std::string part =
        page.out.substr(start, page.out.find("\nperftally ", start + 1) - start);
    const HelpText help = help_of(command);
    for (const std::string& example : help.examples) EXPECT_TRUE(contains(part, example));
    for (const std::string& option : help.options)
      EXPECT_TRUE(option == "-h" || option == "--help" || contains(part, " " + option)) << option;
  }
}

}  // namespace
}  // namespace perftally::test
