// A running sum in two launches: each warp adds up its stretch, and then goes along it from the earlier ones' total.
//
// scratch: [kSortTiles · kWarps], as kgdgl.ops.block_starts.sum_scratch makes it.
#pragma once

#include "cuda/radix_sort.h"

namespace kgdgl {

template <class Terms>
__global__ void add_stretches(Stretches stretches, Terms terms, int64_t* totals) {
  int64_t total = 0;
  stretches.for_own([&](int64_t item, bool real) { total += real ? terms.value(item) : 0; });
  total = Team{}.reduce(total);
  if (lane_number() == 0) totals[warp_number()] = total;
}

template <class Terms>
__global__ void follow_stretches(Stretches stretches, Terms terms, const int64_t* totals) {
  int64_t before = 0;
  for (int64_t warp = lane_number(); warp < warp_number(); warp += kWarp) before += totals[warp];
  before = Team{}.reduce(before);
  stretches.for_own([&](int64_t item, bool real) {
    const int64_t value = real ? terms.value(item) : 0;
    int64_t sum = value;
    for (int step = 1; step < kWarp; step *= 2) {
      const int64_t lower = __shfl_sync(~0u, sum, max(lane_number() - step, 0));
      if (lane_number() >= step) sum += lower;
    }
    if (real) terms.emit(item, before + sum - value);
    before += __shfl_sync(~0u, sum, kWarp - 1);
  });
}

// Calls terms.emit(item, the sum of terms.value over the earlier items) on the device, for each item below `size`.
template <class Terms>
void running_sum(const Context& context, Terms terms, int64_t size, int64_t* scratch) {
  const Stretches stretches = Stretches::of(size);
  launch(context, {stretches.tiles()}, add_stretches<Terms>, stretches, terms, scratch);
  launch(context, {stretches.tiles()}, follow_stretches<Terms>, stretches, terms, scratch);
}

}  // namespace kgdgl
