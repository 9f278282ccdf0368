// A block's walk along one query's row of scores, with the known columns marked by bits in shared memory.
#pragma once

#include "core/known.h"
#include "cuda/quad.h"
#include "cuda/team.h"

namespace kgdgl {

class MarkedRow {
 public:
  // A block for each query, with shared memory for a reduction and for the marks of one stretch.
  static Grid grid(int64_t queries, int64_t columns) {
    return {queries, 4 * (kWarps + divide_up(columns < kStretch ? columns : kStretch, 32))};
  }

  __device__ MarkedRow(const KnownColumns& known) : known_(known) {}

  template <class T, class Combine = Sum>
  __device__ T reduce(T value, Combine combine = {}) const {
    return reduce_block(value, shared_memory<T>(), combine);
  }

  // Calls body(column, quad, marks) for each quad of `row`. Bit i of `marks` is set if column + i is known, is visited
  // by also(visit) or is past the end. Every thread of the block must call it, each time with the same `also`.
  template <class T, class Also, class Body>
  __device__ void for_each_quad(const T* row, Also&& also, Body&& body) {
    constexpr int step = kBlock * kQuad;
    for (int64_t begin = 0; begin < known_.columns; begin += kStretch) {
      const int size = int(min(known_.columns - begin, int64_t(kStretch)));
      if (marked_ != begin) mark(begin, size, also);
      for (int first = threadIdx.x * kQuad; first < size; first += kInFlight * step) {
        Packed<T> loaded[kInFlight];
#pragma unroll
        for (int i = 0, at = first; i < kInFlight; ++i, at += step)
          if (at < size) loaded[i] = load_quad(row + begin + at, size - at);
#pragma unroll
        for (int i = 0, at = first; i < kInFlight; ++i, at += step)
          if (at < size) body(begin + at, loaded[i].unpacked(), bits()[at / 32] >> at % 32);
      }
    }
  }

 private:
  static constexpr int kStretch = 1 << 17;

  __device__ static unsigned* bits() { return shared_memory<unsigned>() + kWarps; }

  template <class Also>
  __device__ void mark(int64_t begin, int size, Also&& also) {
    if (marked_ >= 0) __syncthreads();
    for (int word = threadIdx.x; word * 32 < size; word += kBlock)
      bits()[word] = size - word * 32 < 32 ? ~0u << (size - word * 32) : 0;
    __syncthreads();
    auto set = [&](int64_t column) {
      const int64_t at = column - begin;
      if (at >= 0 && at < size) atomicOr(bits() + at / 32, 1u << at % 32);
    };
    known_.for_each(blockIdx.x, set, threadIdx.x, kBlock);
    if (threadIdx.x == kBlock - 1) also(set);
    __syncthreads();
    marked_ = begin;
  }

  KnownColumns known_;
  int64_t marked_ = -1;  // where the stretch that the bits describe begins
};

}  // namespace kgdgl
