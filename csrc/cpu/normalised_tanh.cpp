// both/normalised_tanh.h, for a CPU.
#include "cpu/lanes.h"
#include "cpu/pages.h"

namespace kgdgl {
namespace {

KG_DEVICE Real tanh_of(Real value) {
  Vec values[] = {value};
  take_tanh(values);
  return values[0];
}

void will_fill(float* array, int64_t size) { prefer_huge_pages(array, size); }

}  // namespace
}  // namespace kgdgl

#include "both/normalised_tanh.h"
