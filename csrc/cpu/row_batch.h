// Some rows of a frontier, with their spans read, as the CPU's samplers take them.
#pragma once

#include <algorithm>

#include "core/frontier.h"

namespace kgdgl {

constexpr int kGroup = 32;      // rows that draw together, one to a vector lane
constexpr int kMostRows = 256;  // in a batch

// How many rows make a batch worth handing to a thread: whole groups.
inline int64_t rows_per_batch(int64_t k) { return std::min<int64_t>(kMostRows, kGroup * (1 + 256 / (k + 1))); }

// Rows [first, first + size). Those that fill up the last group are empty.
struct RowBatch {
  int64_t first;
  int size;
  alignas(64) int32_t begin[kMostRows], degree[kMostRows];
  alignas(64) int32_t count[kMostRows];  // of draws
  int64_t start[kMostRows + 1];          // of a row's draws, counted from the first row's

  RowBatch(const Frontier frontier, int64_t first, int64_t last) : first(first), size(int(last - first)) {
    for (int row = 0; row < size; ++row) {
      const Span span = span_of(frontier.offsets, frontier.num_nodes, frontier.nodes[first + row], frontier.first, frontier.last);
      begin[row] = span.begin, degree[row] = span.degree;
    }
    if (frontier.starts)
      for (int row = 0; row <= size; ++row) start[row] = frontier.starts[first + row] - frontier.starts[first];
    else
      for (int row = 0; row <= size; ++row) start[row] = row * int32_t(frontier.k);
    for (int row = 0; row < size; ++row) count[row] = int32_t(start[row + 1] - start[row]);
    for (int row = size; row % kGroup; ++row) begin[row] = degree[row] = count[row] = 0;
  }

  int64_t draws() const { return start[size]; }

  // Calls body(row) for the rows that pass a test whose result cannot be predicted.
  template <class Test, class Body>
  void for_each_where(Test test, Body body) const {
    int rows[kMostRows], found = 0;
    for (int row = 0; row < size; ++row) rows[found] = row, found += test(row);
    std::for_each(rows, rows + found, body);
  }
};

// Fetches the first lines of a row of 8-byte values. It must be inlined: GCC deletes a call that only prefetches.
template <int lines>
KG_HOST_DEVICE void prefetch_row(const void* values, int32_t begin, int32_t degree) {
  // A branch on the degree is mispredicted, which costs more than fetching a line twice.
  for (int at = 0; at < 8 * lines; at += 8)
    __builtin_prefetch(static_cast<const int64_t*>(values) + begin + std::min(at, degree));
}

// The pairs, or one to read in vain where there are none: a draw that takes no message reads the first.
inline const int32_t* readable_pairs(const Frontier& frontier) {
  static constexpr int32_t kNone[2] = {};
  return frontier.offsets[2 * frontier.num_nodes] ? frontier.pairs : kNone;
}

}  // namespace kgdgl
