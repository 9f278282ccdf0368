// The weighted rule for some rows at once, so that no search waits for its own last step.
#pragma once

#include <memory>

#include "core/weighted.h"
#include "cpu/row_batch.h"
#include "cpu/simd.h"

namespace kgdgl {

class WeightedPicks {
 public:
  static constexpr int kWidth = 16;

  WeightedPicks(const Frontier& frontier, const RowBatch& rows)
      : frontier_(frontier), rows_(rows), gaps_(new Gap[frontier.k]) {}

  // Calls emit(row, draw, place, width, length) for each draw of the rows that pass the test, whose degree is at
  // least their count. Row i draws from the stream at position(i).
  template <class Test, class Position, class Emit>
  void draw_distinct(Test test, Position position, Emit emit) {
    // Rows of like degree go together, since a group takes as many steps as its longest search.
    int chosen[kMostRows], sorted[kMostRows], next[33] = {}, size = 0;
    rows_.for_each_where(test, [&](int row) {
      prefetch_row<4>(frontier_.ends, rows_.begin[row], rows_.degree[row]);
      __builtin_prefetch(frontier_.ends + rows_.begin[row] + rows_.degree[row] - 1);
      ++next[steps(chosen[size++] = row) + 1];
    });
    for (int bits = 0; bits < 32; ++bits) next[bits + 1] += next[bits];
    for (int i = 0; i < size; ++i) sorted[next[steps(chosen[i])]++] = chosen[i];
    for (int end = size; end > 0; end -= kWidth)
      draw_group(sorted + std::max(end - kWidth, 0), std::min(end, kWidth), position, emit);
  }

  // Writes a row's independent draws, and up to kWidth spare values after them. A draw goes to a lane.
  void draw_independent(int row, int64_t position, int32_t* places) const {
    typedef int64_t Points __attribute__((vector_size(4 * kLanes)));
    constexpr int kParts = 2 * kWidth / kLanes;
    const Stream stream = stream_at(frontier_.seed, position);
    const int32_t begin = rows_.begin[row], last = rows_.degree[row] - 1;
    const int64_t *ends = frontier_.ends + begin, length = ends[last];
    for (int32_t first = 0; first < rows_.count[row]; first += kWidth) {
      int64_t values[kWidth];
#pragma omp simd
      for (int lane = 0; lane < kWidth; ++lane) values[lane] = random_point(stream, first + lane, length);
      Points points[kParts], passed[kParts] = {};
      std::memcpy(points, values, sizeof points);
      for (int32_t i = 0; i < last; ++i)
        for (int part = 0; part < kParts; ++part) passed[part] = ends[i] <= points[part] ? passed[part] + 1 : passed[part];
      std::memcpy(values, passed, sizeof passed);
      for (int lane = 0; lane < kWidth; ++lane) places[first + lane] = begin + int32_t(values[lane]);
    }
  }

 private:
  struct alignas(64) Gap {
    int64_t at[kWidth], width[kWidth];
  };

  int steps(int row) const { return 31 - __builtin_clz(2 * uint32_t(rows_.degree[row]) - 1); }

  // Spare lanes repeat the last row.
  template <class Position, class Emit>
  void draw_group(const int* members, int size, Position position, Emit emit) {
    const int64_t* ends = frontier_.ends;
    Gap* __restrict gaps = gaps_.get();
    uint32_t start[kWidth], salt[kWidth];
    int32_t begin[kWidth], degree[kWidth], count[kWidth], most = 0;
    int64_t length[kWidth], point[kWidth] = {}, cut[kWidth] = {};
    for (int lane = 0; lane < kWidth; ++lane) {
      const int row = members[std::min(lane, size - 1)];
      const Stream stream = stream_at(frontier_.seed, position(rows_.first + row));
      start[lane] = stream.start, salt[lane] = stream.salt;
      begin[lane] = rows_.begin[row], degree[lane] = rows_.degree[row];
      length[lane] = ends[begin[lane] + degree[lane] - 1];
      most = std::max(most, count[lane] = rows_.count[row]);
    }
    for (int32_t draw = 0, halvings = steps(members[size - 1]); draw < most; ++draw) {
      int64_t moved[kWidth], shift[kWidth] = {};
#pragma omp simd
      for (int lane = 0; lane < kWidth; ++lane) point[lane] = random_point({start[lane], salt[lane]}, draw, length[lane]);
      for (int32_t earlier = 0; earlier < draw; ++earlier) {
#pragma omp simd
        for (int lane = 0; lane < kWidth; ++lane)
          shift[lane] += shift_by_gap(point[lane], gaps[earlier].at[lane], gaps[earlier].width[lane]);
      }
      for (int lane = 0; lane < kWidth; ++lane) moved[lane] = point[lane] + shift[lane];
      int32_t place[kWidth], left[kWidth];
      std::copy_n(begin, kWidth, place), std::copy_n(degree, kWidth, left);
      for (int step = 0; step < halvings; ++step) {
#pragma omp simd
        for (int lane = 0; lane < kWidth; ++lane) {
          const Span half = halved(ends, {place[lane], left[lane]}, moved[lane]);
          place[lane] = half.begin, left[lane] = half.degree;
        }
      }
#pragma omp simd
      for (int lane = 0; lane < kWidth; ++lane) {
        const int64_t from = start_on_line(ends, begin[lane], place[lane]);
        cut[lane] = (ends[place[lane]] - from) & -int64_t(draw < count[lane]);
        gaps[draw].at[lane] = from - shift[lane], gaps[draw].width[lane] = cut[lane];
      }
      for (int lane = 0; lane < size; ++lane)
        if (draw < count[lane]) emit(members[lane], draw, place[lane], cut[lane], length[lane]);
      for (int lane = 0; lane < kWidth; ++lane) length[lane] -= cut[lane];
      for (int32_t earlier = 0; earlier < draw; ++earlier) {
#pragma omp simd
        for (int lane = 0; lane < kWidth; ++lane)
          gaps[earlier].at[lane] = gap_after_cut(gaps[earlier].at[lane], point[lane], cut[lane]);
      }
    }
  }

  const Frontier& frontier_;
  const RowBatch& rows_;
  std::unique_ptr<Gap[]> gaps_;
};

}  // namespace kgdgl
