// both/normalised_tanh.h, for a GPU.
#include "cuda/lanes.h"

namespace kgdgl {
namespace {

KG_DEVICE Real tanh_of(Real value) { return tanhf(value); }

void will_fill(float*, int64_t) {}

}  // namespace
}  // namespace kgdgl

#include "both/normalised_tanh.h"
