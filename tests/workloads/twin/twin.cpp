#include "twin.h"

#include "../work.h"

#ifndef TWIN_WORK
#define TWIN_WORK red_work
#endif

extern "C" {

void twin_neighbour() {}

static void TWIN_WORK(long pages) {
  fault_in(pages);
}

void twin_entry(long pages) {
  TWIN_WORK(pages);
}
}
