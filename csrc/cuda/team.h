// Threads that share a row, and their reductions.
#pragma once

#include "cuda/launch.h"

namespace kgdgl {

struct Sum {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Max {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// A warp, or for narrow rows a half, a quarter ... of one, so that its lanes are not idle.
// A team without a row must still take part in the reductions of its warp.
struct Team {
  int size = kWarp;

  // The smallest team with a lane for each of `lanes`, up to a warp.
  static Team covering(int64_t lanes) {
    int size = 1;
    while (size < kWarp && size < lanes) size *= 2;
    return {size};
  }

  Grid each(int64_t rows) const { return thread_each(rows * size); }

  __device__ int64_t number() const { return int64_t(blockIdx.x) * (kBlock / size) + threadIdx.x / size; }

  __device__ int lane() const { return threadIdx.x & (size - 1); }

  // Every lane gets the result.
  template <class T, class Combine = Sum>
  __device__ T reduce(T value, Combine combine = {}) const {
    for (int flip = size / 2; flip > 0; flip /= 2) value = combine(value, __shfl_xor_sync(~0u, value, flip));
    return value;
  }
};

// Every thread of the block gets the result. scratch: shared, one for each warp; it is free again on return.
template <class T, class Combine = Sum>
__device__ T reduce_block(T value, T* scratch, Combine combine = {}) {
  value = Team{}.reduce(value, combine);
  if (lane_number() == 0) scratch[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = scratch[0];
  for (int warp = 1; warp < block_warps(); ++warp) value = combine(value, scratch[warp]);
  __syncthreads();
  return value;
}

}  // namespace kgdgl
