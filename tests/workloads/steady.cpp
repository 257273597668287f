// `steady NAME PAGES [NAME PAGES]...`: a thread of each name touches that many pages after every
// nap, for ever. The main thread sleeps.
#include <unistd.h>

#include <cstdio>
#include <string>

#include "workloads/harness.h"

int main(int argc, char** argv) {
  for (int at = 1; at + 1 < argc; at += 2) {
    workload::start_thread(argv[at], [pages = std::stol(argv[at + 1])](workload::Report&) {
      for (;; usleep(10'000)) workload::touch(pages);
    });
  }
  std::puts("ready");
  std::fflush(stdout);
  for (;;) pause();
}
