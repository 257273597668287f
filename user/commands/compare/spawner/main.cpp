// The entry point of perftally-spawner. spawner.h says why that program exists.
#include <cstdio>

#include "commands/compare/spawner/process.h"

int main(int argc, char** argv) {
  if (argc > perftally::kFirstAssignment) perftally::run_spawner(argv);
  std::fputs("perftally-spawner is only for the use of `perftally compare`\n", stderr);
  return 1;
}
