// The k best columns of each row, known ones left out; of equal scores the earlier column wins.
//
// The layout is that of cpu/top_k.cpp. A block takes a row, and gathers in shared memory the columns
// that beat a bar. When room runs short it sorts them, keeps the best and raises the bar, after which
// few columns pass. One reading of the row finds kKept results; a larger k reads it again, below the last.
// For a small k, each thread first finds its best column. The k-th of those is a bar that few threads reach.
#include "cuda/marked_row.h"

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

// Leaves the row's `wanted` best keys between `bar` and `ceiling` in the list, and returns how many there are.
// None of this thread's keys is above `own_best`.
__device__ int shortlist_row(Shortlist& list, const float* row, const KnownColumns& known, uint64_t bar,
                             uint64_t ceiling, uint64_t own_best, int wanted) {
  // With a bar, only `wanted` threads have keys. If all of their columns fit, they need not wait for each other.
  const bool is_sparse = bar && wanted * divide_up(known.columns, kStep) * kQuad <= kRoom;
  int filled = 0;
  if (threadIdx.x == 0) list.count = 0;
  __syncthreads();
  for (int64_t begin = 0; begin < known.columns; begin += kStep) {
    if (filled > kRoom - kStep) bar = list.keep_best(filled, wanted);
    const int64_t column = begin + threadIdx.x * kQuad;
    if (column < known.columns && own_best > bar) {
      const Quad quad = load_quad(row + column, known.columns - column).unpacked();
#pragma unroll
      for (int i = 0; i < kQuad; ++i) {
        const uint64_t key = key_of(quad.values[i], column + i);
        const bool fits = column + i < known.columns && quad.values[i] > -INFINITY && key > bar && key < ceiling;
        if (fits && !known.contains(blockIdx.x, column + i)) list.keys[atomicAdd(&list.count, 1)] = key;
      }
    }
    if (is_sparse && begin + kStep < known.columns) continue;
    filled = list.settled_count();
  }
  list.keep_best(filled, wanted);
  return min(filled, wanted);
}

// The key of this thread's best column that is not known, or 0.
__device__ uint64_t best_own(const float* row, const KnownColumns& known) {
  float best = -INFINITY;
  int64_t place = -1;
  MarkedRow(known).for_each_quad(
      row, [](auto&&) {},
      [&](int64_t column, const Quad& quad, unsigned marks) {
#pragma unroll
        for (int i = 0; i < kQuad; ++i)
          if (quad.values[i] > best && !(marks >> i & 1)) best = quad.values[i], place = column + i;
      });
  __syncthreads();  // the list takes the place of the marks
  return place < 0 ? 0 : key_of(best, place);
}

__global__ void select_rows(const float* scores, KnownColumns known, int64_t k, float* best_scores,
                            int64_t* best_columns) {
  Shortlist& list = *shared_memory<Shortlist>();
  const float* row = scores + blockIdx.x * known.columns;
  uint64_t ceiling = ~uint64_t(0), own_best = ceiling, bar = 0;
  if (k <= kBlock / 2) {
    own_best = best_own(row, known);
    list.keys[threadIdx.x] = own_best;
    bar = list.keep_best(kBlock, int(k));
    bar -= bar > 0;
  }
  for (int64_t first = blockIdx.x * k, end = first + k; first < end; first += kKept) {
    const int wanted = int(min(end - first, int64_t(kKept)));
    const int found = ceiling ? shortlist_row(list, row, known, bar, ceiling, own_best, wanted) : 0;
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
  const Grid grid{k ? queries : 0, std::max<int64_t>(sizeof(Shortlist), MarkedRow::grid(queries, columns).shared_bytes)};
  launch(context, grid, select_rows, scores, KnownColumns{starts, ends, values, ids, columns}, k,
         best_scores, best_columns);
}
KG_EXPORT(top_k);

}  // namespace kgdgl
