// Tests the search for a launched command's program.
#include "perf/command.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/scope_exit.h"
#include "support/product.h"

namespace perftally::test {
namespace {

TEST(FindProgram, TakesAnEmptyEntryOfPathForTheCurrentDirectory) {
  const TempDir directory;
  chmod(directory.write("job", "").c_str(), 0755);
  const ScopeExit restore(
      [old = std::filesystem::current_path(), path = std::string(std::getenv("PATH"))] {
        std::filesystem::current_path(old);
        setenv("PATH", path.c_str(), 1);
      });
  std::filesystem::current_path(directory.path());

  for (const char* path : {":/none", "/none:", "/none::/none", ""}) {
    setenv("PATH", path, 1);
    EXPECT_EQ(find_program("job"), "./job") << path;
  }
  setenv("PATH", "/none", 1);
  EXPECT_EQ(find_program("job"), std::nullopt);
}

}  // namespace
}  // namespace perftally::test
