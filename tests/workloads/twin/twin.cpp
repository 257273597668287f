#include "twin.h"

#include "../work.h"

#ifndef TWIN_WORK
#define TWIN_WORK red_work
#endif

#define TWIN_QUOTE(word) #word
#define TWIN_TEXT(macro) TWIN_QUOTE(macro)

extern "C" {

void twin_neighbour() {}

// clang would mangle the name of a static function even here.
static void TWIN_WORK(long pages) asm(TWIN_TEXT(TWIN_WORK));
static void TWIN_WORK(long pages) {
  fault_in(pages);
}

void twin_entry(long pages) {
  TWIN_WORK(pages);
}
}
