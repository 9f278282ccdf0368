// A stable sort of keys in [0, limit), by their digits from the lowest up.
//
// The keys stay where they are, and their positions move. These are cut into at most kSortTiles tiles, a block for
// each and an equal stretch of that for each warp. For a digit, one launch counts its values in each tile, and a
// second puts each position after all that have a lower value or come earlier. One tile needs only the second.
// scratch: [2 size + kSortTiles · kBlock], as kgdgl.ops.sorting.sort_scratch makes it.
#pragma once

#include "cuda/team.h"

namespace kgdgl {

constexpr int kSortTiles = 256;
constexpr int kDigitBits = 8;  // a thread for each value
static_assert(kBlock == 1 << kDigitBits);

// `size` items in as many tiles as can keep a GPU busy.
struct Stretches {
  int64_t size, length;

  static Stretches of(int64_t size) {
    if (size > INT32_MAX) throw std::invalid_argument("too many keys to sort");
    return {size, kWarp * std::max<int64_t>(8, divide_up(size, kSortTiles * kBlock))};
  }

  int64_t tiles() const { return divide_up(size, kWarps * length); }

  // Calls body(item, whether there is one) in all the lanes of a warp together, along its stretch.
  template <class Body>
  __device__ void for_own(Body&& body) const {
    const int64_t begin = warp_number() * length, end = min(size, begin + length);
    for (int64_t first = begin; first < end; first += kWarp) body(first + lane_number(), first + lane_number() < end);
  }
};

__device__ inline int count_lower_lanes(unsigned lanes) { return __popc(lanes & ((1u << lane_number()) - 1)); }

// The sum over the block's earlier threads. scratch: shared, one for each warp.
__device__ inline int sum_before(int value, int* scratch) {
  int sum = value;
  for (int step = 1; step < kWarp; step *= 2) {
    const int lower = __shfl_sync(~0u, sum, max(lane_number() - step, 0));
    if (lane_number() >= step) sum += lower;
  }
  if (lane_number() == kWarp - 1) scratch[threadIdx.x / kWarp] = sum;
  __syncthreads();
  for (unsigned warp = 0; warp < threadIdx.x / kWarp; ++warp) sum += scratch[warp];
  return sum - value;
}

template <class Keys>
struct DigitPass {
  Keys keys;  // keys(position)
  Stretches stretches;
  const int32_t* from;  // null for 0, 1, 2 ...
  int32_t* counts;      // [tiles, kBlock]
  int tiles, shift, bits;

  __device__ int32_t position(int64_t item) const { return from ? from[item] : int32_t(item); }

  __device__ int digit(int32_t position) const { return keys(position) >> shift & ((1 << bits) - 1); }

  // Fills own [kWarps, kBlock] with each warp's counts, and gives the tile's count of this thread's value.
  __device__ int count(int* own) const {
    for (int warp = 0; warp < kWarps; ++warp) own[warp * kBlock + threadIdx.x] = 0;
    __syncthreads();
    stretches.for_own([&](int64_t item, bool real) {
      if (real) atomicAdd(own + threadIdx.x / kWarp * kBlock + digit(position(item)), 1);
    });
    __syncthreads();
    int total = 0;
    for (int warp = 0; warp < kWarps; ++warp) total += own[warp * kBlock + threadIdx.x];
    return total;
  }
};

template <class Keys>
__global__ void count_digits(DigitPass<Keys> pass) {
  pass.counts[thread_number()] = pass.count(shared_memory<int>());
}

// Writes to `to`, or in the last pass, where that is null, calls emit(place, position).
template <class Keys, class Emit>
__global__ void place_digits(DigitPass<Keys> pass, int32_t* to, Emit emit) {
  int* own = shared_memory<int>();
  int total = pass.count(own), before = 0;
  for (int tile = 0; tile < pass.tiles; ++tile) {
    const int count = tile == int(blockIdx.x) ? 0 : pass.counts[tile * kBlock + threadIdx.x];
    total += count, before += tile < int(blockIdx.x) ? count : 0;
  }
  before += sum_before(total, own + kWarps * kBlock);
  for (int warp = 0; warp < kWarps; ++warp) {
    const int count = own[warp * kBlock + threadIdx.x];
    own[warp * kBlock + threadIdx.x] = before, before += count;
  }
  __syncthreads();
  int* next = own + threadIdx.x / kWarp * kBlock;
  pass.stretches.for_own([&](int64_t item, bool real) {
    const int32_t position = real ? pass.position(item) : 0;
    const int digit = pass.digit(position);
    unsigned alike = __ballot_sync(~0u, real);
    for (int bit = 0; bit < pass.bits; ++bit) {
      const unsigned set = __ballot_sync(~0u, digit >> bit & 1);
      alike &= digit >> bit & 1 ? set : ~set;
    }
    const int earlier = count_lower_lanes(alike), place = next[digit] + earlier;
    __syncwarp();
    if (real && !earlier) next[digit] += __popc(alike);
    __syncwarp();
    if (real && to) to[place] = position;
    if (real && !to) emit(place, position);
  });
}

// Calls emit(place, position) on the device for each position below `size`.
template <class Keys, class Emit>
void radix_sort(const Context& context, Keys keys, int64_t size, int64_t limit, int32_t* scratch, Emit emit) {
  int bits = 1;
  while (bits < 63 && (int64_t(1) << bits) < limit) ++bits;
  const int passes = divide_up(bits, kDigitBits), step = divide_up(bits, passes);
  const Stretches stretches = Stretches::of(size);
  const Grid grid{stretches.tiles(), sizeof(int) * kWarps * (kBlock + 1)};
  DigitPass<Keys> pass{keys, stretches, nullptr, scratch + 2 * size, int(grid.blocks), 0, step};
  for (int number = 0; number < passes; ++number) {
    int32_t* to = number + 1 < passes ? scratch + number % 2 * size : nullptr;
    if (grid.blocks > 1) launch(context, grid, count_digits<Keys>, pass);
    launch(context, grid, place_digits<Keys, Emit>, pass, to, emit);
    pass.from = to, pass.shift += step;
  }
}

}  // namespace kgdgl
