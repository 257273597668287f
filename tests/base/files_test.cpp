// Reading a user's input file up to a limit.
#include "base/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/fd.h"
#include "support/product.h"
#include "support/property.h"

namespace perftally::test {
namespace {

std::string read_mebibyte(const std::string& path) {
  return read_input(path, "the input", 1, "shorten it");
}

TEST(Inputs, AreReadExactlyUpToTheLimit) {
  const TempDir directory;
  const std::string text(1 << 20, '\n');
  EXPECT_TRUE(read_mebibyte(directory.write("full", text)) == text);
  for (const std::string& path : {directory.write("over", text + "x"), std::string("/dev/zero")})
    EXPECT_TRUE(contains(error_of([&] { read_mebibyte(path); }), "the input is larger than 1 MiB"));
  for (const std::string& path : {directory / "missing", directory.path()})
    EXPECT_TRUE(contains(error_of([&] { read_mebibyte(path); }), "cannot read the input: "));
}

TEST(Inputs, ANonBlockingStandardInputIsReadToItsEnd) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe2(ends.data(), O_NONBLOCK), 0);
  const Fd original(dup(STDIN_FILENO));
  dup2(Fd(ends[0]).get(), STDIN_FILENO);
  const std::string text(500'000, 'x');
  const std::jthread writer([&] { EXPECT_EQ(write_all(Fd(ends[1]).get(), text), 0); });
  EXPECT_TRUE(read_mebibyte("-") == text);
  dup2(original.get(), STDIN_FILENO);
}

}  // namespace
}  // namespace perftally::test
