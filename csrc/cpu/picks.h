// The sampling rule for a group of nodes at once, one node to a vector lane.
#pragma once

#include <algorithm>
#include <vector>

#include "core/sampling.h"

namespace kgdgl {

constexpr int kGroup = 16;

// How many nodes make a run worth handing to a thread: whole groups.
inline int64_t nodes_per_run(int64_t k) { return kGroup * (1 + 512 / k); }

struct Group {
  int32_t begin[kGroup];
  int32_t degree[kGroup];
  uint32_t start[kGroup];
  uint32_t salt[kGroup];

  void set(int lane, Span span, Stream stream) {
    begin[lane] = span.begin;
    degree[lane] = span.degree;
    start[lane] = stream.start;
    salt[lane] = stream.salt;
  }

  // Fills picks: [k, kGroup]. Floyd's k^2 / 2 comparisons cost little, as each serves every lane.
  void draw(int32_t k, int32_t* __restrict picks) const {
    for (int32_t draw = 0; draw < k; ++draw) {
      int32_t candidates[kGroup];
      uint32_t nearest[kGroup];
#pragma omp simd
      for (int lane = 0; lane < kGroup; ++lane) {
        candidates[lane] = candidate({start[lane], salt[lane]}, draw, k, degree[lane]);
        nearest[lane] = 1;
      }
      for (int32_t earlier = 0; earlier < draw; ++earlier) {
#pragma omp simd
        for (int lane = 0; lane < kGroup; ++lane)
          nearest[lane] = std::min(nearest[lane], uint32_t(picks[earlier * kGroup + lane] ^ candidates[lane]));
      }
#pragma omp simd
      for (int lane = 0; lane < kGroup; ++lane)
        picks[draw * kGroup + lane] = pick(candidates[lane], nearest[lane] == 0, draw, k, degree[lane]);
    }
  }
};

// The nodes to sample for, and which of their messages count.
struct Frontier {
  const int64_t* offsets;
  const int32_t* pairs;
  int64_t num_nodes;
  const int64_t* nodes;
  int64_t first;
  int64_t last;

  // Calls emit(row, span, picks, lane) for rows [begin, end), with picks: [k, kGroup]. Row i draws from
  // stream(i). Three groups are in flight, so that memory answers while the processor works: the
  // offsets of one are being fetched, the messages of the next, and the third is emitted.
  template <class StreamOf, class Emit>
  void sample(int64_t begin, int64_t end, int32_t k, StreamOf&& stream, Emit&& emit) const {
    std::vector<int32_t> picks(2 * k * kGroup);
    Group groups[2] = {};
    const auto lanes = [&](int64_t row) { return int(std::min<int64_t>(kGroup, end - row)); };
    for (int64_t row = begin, now = 0; row < end + kGroup; row += kGroup, now ^= 1) {
      for (int lane = 0; lane < lanes(row + kGroup); ++lane) prefetch_offsets(nodes[row + kGroup + lane]);
      if (row < end) {
        for (int lane = 0; lane < lanes(row); ++lane)
          groups[now].set(lane, span_of(offsets, num_nodes, nodes[row + lane], first, last), stream(row + lane));
        groups[now].draw(k, picks.data() + now * k * kGroup);
      }
      const Group &coming = groups[now], &ready = groups[now ^ 1];
      for (int lane = 0; lane < kGroup; ++lane) {
        if (lane < lanes(row))
          prefetch_messages({coming.begin[lane], coming.degree[lane]}, k, picks.data() + now * k * kGroup, lane);
        if (row > begin && lane < lanes(row - kGroup))
          emit(row - kGroup + lane, Span{ready.begin[lane], ready.degree[lane]},
               picks.data() + (now ^ 1) * k * kGroup, lane);
      }
    }
  }

  void prefetch_offsets(int64_t node) const {
    if (uint64_t(node) < uint64_t(num_nodes)) __builtin_prefetch(offsets + 2 * node + 1);
  }

  // Whichever are fewer: the row's cache lines, of 8 messages each, or the picks.
  void prefetch_messages(Span span, int32_t k, const int32_t* picks, int lane) const {
    const int32_t* row = pairs + 2 * int64_t(span.begin);
    if (k == 0 || span.degree < 8 * k) {
      for (int64_t at = 0; at < span.degree; at += 8) __builtin_prefetch(row + 2 * at);
    } else {
      for (int32_t draw = 0; draw < k; ++draw) __builtin_prefetch(row + 2 * int64_t(picks[draw * kGroup + lane]));
    }
  }
};

}  // namespace kgdgl
