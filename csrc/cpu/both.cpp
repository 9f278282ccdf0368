// The kernels of csrc/both, for a CPU.
#include "cpu/lanes.h"

#include "both/kernels.h"
