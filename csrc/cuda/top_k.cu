// The k best columns of each row, known ones left out; of equal scores the earlier column wins.
//
// The layout is that of cpu/top_k.cpp. A block takes a row, and gathers in shared memory the columns
// that beat a bar. When room runs short it sorts them, keeps the best and raises the bar, after which
// few columns pass. One reading of the row finds kKept results; a larger k reads it again, below the last.
#include "core/known.h"
#include "cuda/quad.h"

namespace kgdgl {
namespace {

constexpr int kStep = kBlock * kQuad, kRoom = 2 * kStep, kKept = kStep / 2;

// Greater for a better column, and never 0.
__device__ uint64_t key_of(float score, int64_t column) {
  const unsigned bits = __float_as_uint(score + 0.f);  // -0 ties with 0
  return uint64_t(bits >> 31 ? ~bits : bits | 0x80000000u) << 32 | ~unsigned(column);
}

struct Shortlist {
  uint64_t keys[kRoom];
  int count;

  // A bitonic sort, best first, after which at most `kept` remain. Returns the last one if that many do, else 0.
  __device__ uint64_t keep_best(int filled, int kept) {
    int size = 1;
    while (size < filled) size *= 2;
    for (int at = filled + threadIdx.x; at < size; at += kBlock) keys[at] = 0;
    if (threadIdx.x == 0) count = min(filled, kept);
    __syncthreads();
    for (int span = 2; span <= size; span *= 2)
      for (int gap = span / 2; gap > 0; gap /= 2) {
        for (int pair = threadIdx.x; pair < size / 2; pair += kBlock) {
          const int low = 2 * pair - (pair & (gap - 1));
          const uint64_t a = keys[low], b = keys[low + gap];
          if ((a < b) == !(low & span)) keys[low] = b, keys[low + gap] = a;
        }
        __syncthreads();
      }
    return filled >= kept ? keys[kept - 1] : 0;
  }

  // The count once every thread has added its keys, and before any adds more.
  __device__ int settled_count() {
    __syncthreads();
    const int settled = count;
    __syncthreads();
    return settled;
  }
};

// Leaves the row's `wanted` best keys below `ceiling` in the list, and returns how many there are.
__device__ int shortlist_row(Shortlist& list, const float* row, const KnownColumns& known, uint64_t ceiling,
                             int wanted) {
  uint64_t bar = 0;
  int filled = 0;
  if (threadIdx.x == 0) list.count = 0;
  __syncthreads();
  for (int64_t begin = 0; begin < known.columns; begin += kStep) {
    if (filled > kRoom - kStep) bar = list.keep_best(filled, wanted);
    const int64_t column = begin + threadIdx.x * kQuad;
    const Quad quad = column < known.columns ? load_quad(row + column, known.columns - column).unpacked() : Quad{};
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const uint64_t key = key_of(quad.values[i], column + i);
      const bool fits = column + i < known.columns && quad.values[i] > -INFINITY && key > bar && key < ceiling;
      if (fits && !known.contains(blockIdx.x, column + i)) list.keys[atomicAdd(&list.count, 1)] = key;
    }
    filled = list.settled_count();
  }
  list.keep_best(filled, wanted);
  return min(filled, wanted);
}

__global__ void select_rows(const float* scores, KnownColumns known, int64_t k, float* best_scores,
                            int64_t* best_columns) {
  Shortlist& list = *shared_memory<Shortlist>();
  const float* row = scores + blockIdx.x * known.columns;
  uint64_t ceiling = ~uint64_t(0);
  for (int64_t first = blockIdx.x * k, end = first + k; first < end; first += kKept) {
    const int wanted = int(min(end - first, int64_t(kKept)));
    const int found = ceiling ? shortlist_row(list, row, known, ceiling, wanted) : 0;
    for (int place = threadIdx.x; place < wanted; place += kBlock) {
      const int64_t column = place < found ? int64_t(~unsigned(list.keys[place])) : -1;
      best_scores[first + place] = place < found ? row[column] : -INFINITY;
      best_columns[first + place] = column;
    }
    ceiling = found == wanted ? list.keys[wanted - 1] : 0;
  }
}

}  // namespace

void top_k(const Context& context, const float* scores, const int32_t* ids, const int64_t* starts, const int64_t* ends,
           const int32_t* values, int64_t queries, int64_t columns, int64_t k, float* best_scores,
           int64_t* best_columns) {
  launch(context, {queries, sizeof(Shortlist)}, select_rows, scores, KnownColumns{starts, ends, values, ids, columns},
         k, best_scores, best_columns);
}
KG_EXPORT(top_k);

}  // namespace kgdgl
