// The uniform rule for a group of rows at once, one row to a vector lane.
#pragma once

#include <memory>

#include "cpu/row_batch.h"
#include "cpu/transpose.h"

namespace kgdgl {

class UniformPicks {
 public:
  // With `keep_all`, as in a block, a row with a draw for each message takes them in order.
  UniformPicks(int32_t k, bool keep_all)
      : k_(k), vectors_((k + kLanes - 1) / kLanes), keep_all_(keep_all), draws_(new Draw[2 * vectors_ * kLanes]) {}

  // Calls emit(row, places) for the rows in turn. `places` are positions in the pairs, in `vectors()` whole vectors;
  // those of no draw mean nothing. Row i draws from the stream at position(i).
  template <class Position, class Emit>
  void draw(const RowBatch& rows, const Frontier& frontier, Position position, Emit emit) {
    const int32_t* pairs = frontier.pairs;
    for (int first = 0; first < rows.size; first += kGroup) {
      const int lanes = std::min(kGroup, rows.size - first);
      int64_t positions[kGroup] = {};
      for (int lane = 0; lane < lanes; ++lane) positions[lane] = position(rows.first + first + lane);
      draw_candidates(frontier.seed, positions, rows.count + first, rows.degree + first);
      avoid_repeats(rows.count + first, rows.degree + first);
      const Vec* places = by_row(rows.begin + first, rows.count + first, rows.degree + first);
      for (int lane = 0, vectors = vectors_; lane < lanes; ++lane) {
        prefetch_row<3>(pairs, rows.begin[first + lane], rows.degree[first + lane]);
        emit(first + lane, places + lane * vectors);
      }
    }
  }

  int vectors() const { return vectors_; }

 private:
  struct alignas(64) Draw {
    int32_t lanes[kGroup];
  };

  void draw_candidates(int64_t seed, const int64_t* positions, const int32_t* count, const int32_t* degree) {
    uint32_t start[kGroup], salt[kGroup];
    Draw* __restrict picks = draws_.get();
#pragma omp simd
    for (int lane = 0; lane < kGroup; ++lane) {
      const Stream stream = stream_at(seed, positions[lane]);
      start[lane] = stream.start;
      salt[lane] = stream.salt;
    }
    for (int32_t draw = 0, k = k_; draw < k; ++draw) {
#pragma omp simd
      for (int lane = 0; lane < kGroup; ++lane)
        picks[draw].lanes[lane] = candidate({start[lane], salt[lane]}, draw, count[lane], degree[lane]);
    }
  }

  // Floyd's k^2 / 2 comparisons cost little, as each serves every lane.
  void avoid_repeats(const int32_t* count, const int32_t* degree) {
    int32_t most = 0;
    for (int lane = 0; lane < kGroup; ++lane) most = std::max(most, degree[lane] - keep_all_ >= count[lane] ? count[lane] : 0);
    Draw* __restrict picks = draws_.get();
    for (int32_t draw = 1; draw < most; ++draw) {
      constexpr int kParts = kGroup / kLanes;
      const auto at = [&](int32_t number, int part) { return reinterpret_cast<const BitVec*>(picks[number].lanes)[part]; };
      const auto least = [](BitVec a, BitVec b) { return a < b ? a : b; };
      BitVec nearest[kParts];
      for (int part = 0; part < kParts; ++part) nearest[part] = at(draw - 1, part) ^ at(draw, part);
      for (int32_t earlier = 0; earlier < draw - 1; earlier += 2)
        for (int part = 0; part < kParts; ++part)
          nearest[part] = least(nearest[part], least(at(earlier, part) ^ at(draw, part), at(earlier + 1, part) ^ at(draw, part)));
      int32_t difference[kGroup];
      std::memcpy(difference, nearest, sizeof nearest);
#pragma omp simd
      for (int lane = 0; lane < kGroup; ++lane)
        picks[draw].lanes[lane] = pick(picks[draw].lanes[lane], difference[lane] == 0, draw, count[lane], degree[lane]);
    }
  }

  // The group's places, a row after a row.
  const Vec* by_row(const int32_t* begins, const int32_t* counts, const int32_t* degrees) {
    const Draw* picks = draws_.get();
    const int k = k_, vectors = vectors_;
    Vec* rows = reinterpret_cast<Vec*>(draws_.get() + vectors * kLanes);
    for (int lane = 0; lane < kGroup; lane += kLanes) {
      const auto at = [=](const int32_t* values) { return *reinterpret_cast<const IntVec*>(values + lane); };
      const IntVec begin = at(begins), degree = at(degrees), in_order = keep_all_ ? degree <= at(counts) : degree == 0;
      for (int vector = 0; vector < vectors; ++vector) {
        Vec block[kLanes];
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) {
          const int draw = std::min(vector * kLanes + i, k - 1);
          block[i] = Vec(in_order ? (draw < degree ? begin + draw : IntVec{}) : begin + at(picks[draw].lanes));
        }
        transpose(block);
#pragma GCC unroll 16
        for (int i = 0; i < kLanes; ++i) rows[(lane + i) * vectors + vector] = block[i];
      }
    }
    return rows;
  }

  int32_t k_;
  int vectors_;
  bool keep_all_;
  std::unique_ptr<Draw[]> draws_;  // by draw, and then room for the same by row
};

}  // namespace kgdgl
