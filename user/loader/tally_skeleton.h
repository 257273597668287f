// Includes the generated skeleton of tally.bpf.c. Only the loader uses it.
#pragma once

#include "perftally/stacks.h"
#include "perftally/switch_rate.h"

// The skeleton is C: it needs the types of abi.h, and C's name for bool.
#ifndef _Bool
#define _Bool bool  // NOLINT(bugprone-reserved-identifier)
#endif
#include <tally.skel.h>
