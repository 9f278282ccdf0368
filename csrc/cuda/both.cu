// The kernels of csrc/both, for a GPU.
#include "cuda/lanes.h"

#include "both/kernels.h"
