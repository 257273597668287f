#include "symbols/symbolizer.h"
