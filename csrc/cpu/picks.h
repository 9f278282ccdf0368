// The sampling rule for a group of nodes at once, one node to a vector lane.
#pragma once

#include <algorithm>
#include <vector>

#include "core/sampling.h"
#include "cpu/simd.h"

namespace kgdgl {

constexpr int kGroup = 32;

// How many nodes make a run worth handing to a thread: whole groups.
inline int64_t nodes_per_run(int64_t k) { return kGroup * (1 + 512 / (k + 8)); }

// One node's part of a group.
struct Drawn {
  Span span;
  const int32_t* picks;

  int64_t operator[](int64_t draw) const { return picks[draw * kGroup]; }
};

class Group {
 public:
  explicit Group(int32_t k) : k_(k), picks_(k) {}

  void set(int lane, Span span) {
    begin_[lane] = span.begin;
    degree_[lane] = span.degree;
  }

  Drawn operator[](int lane) const { return {{begin_[lane], degree_[lane]}, k_ ? picks_[0].lanes + lane : nullptr}; }

  // Lane i draws from the stream at positions[i].
  void draw(int64_t seed, const int64_t* positions) {
    uint32_t start[kGroup], salt[kGroup];
    const int32_t k = k_;
    Draw* __restrict picks = picks_.data();
#pragma omp simd
    for (int lane = 0; lane < kGroup; ++lane) {
      const Stream stream = stream_at(seed, positions[lane]);
      start[lane] = stream.start;
      salt[lane] = stream.salt;
    }
    for (int32_t draw = 0; draw < k; ++draw) {
#pragma omp simd
      for (int lane = 0; lane < kGroup; ++lane)
        picks[draw].lanes[lane] = candidate({start[lane], salt[lane]}, draw, k, degree_[lane]);
    }
    if (*std::max_element(degree_, degree_ + kGroup) >= k) avoid_repeats();
  }

 private:
  struct alignas(64) Draw {
    int32_t lanes[kGroup];
  };

  // Floyd's k^2 / 2 comparisons cost little, as each serves every lane.
  void avoid_repeats() {
    const int32_t k = k_;
    Draw* __restrict picks = picks_.data();
    for (int32_t draw = 1; draw < k; ++draw) {
      int32_t difference[kGroup];
      for (int lane = 0; lane < kGroup; lane += kLanes) {
        const auto at = [&](int32_t number) { return *reinterpret_cast<const BitVec*>(picks[number].lanes + lane); };
        const auto least = [](BitVec a, BitVec b) { return a < b ? a : b; };
        const BitVec wanted = at(draw);
        BitVec nearest = at(draw - 1) ^ wanted;
        for (int32_t earlier = 0; earlier < draw - 1; earlier += 2)
          nearest = least(nearest, least(at(earlier) ^ wanted, at(earlier + 1) ^ wanted));
        std::memcpy(difference + lane, &nearest, sizeof nearest);
      }
#pragma omp simd
      for (int lane = 0; lane < kGroup; ++lane)
        picks[draw].lanes[lane] = pick(picks[draw].lanes[lane], difference[lane] == 0, draw, k, degree_[lane]);
    }
  }

  int32_t k_;
  int32_t begin_[kGroup] = {};
  int32_t degree_[kGroup] = {};
  std::vector<Draw> picks_;
};

// The nodes to sample for, and which of their messages count.
struct Frontier {
  const int64_t* offsets;
  const int32_t* pairs;
  int64_t num_nodes;
  const int64_t* nodes;
  int64_t first;
  int64_t last;

  // Calls emit(row, drawn) for rows [begin, end). Row i draws from the stream at position(i).
  // Three groups are in flight, so that memory answers while the processor works: the offsets of one
  // are being fetched, the messages of the next, and the third is emitted.
  template <class Position, class Emit>
  void sample(int64_t begin, int64_t end, int32_t k, int64_t seed, Position position, Emit emit) const {
    Group groups[2] = {Group(k), Group(k)};
    const auto lanes = [=](int64_t row) { return row < begin ? 0 : int(std::min<int64_t>(kGroup, end - row)); };
    for (int64_t row = begin, now = 0; row < end + kGroup; row += kGroup, now ^= 1) {
      Group &coming = groups[now], &ready = groups[now ^ 1];
      int64_t positions[kGroup] = {};
      for (int lane = 0; lane < lanes(row); ++lane) {
        coming.set(lane, span_of(offsets, num_nodes, nodes[row + lane], first, last));
        positions[lane] = position(row + lane);
      }
      for (int lane = 0; lane < lanes(row + kGroup); ++lane) prefetch_offsets(nodes[row + kGroup + lane]);
      coming.draw(seed, positions);
      for (int lane = 0; lane < lanes(row); ++lane) prefetch_messages(coming[lane], k);
      for (int lane = 0; lane < lanes(row - kGroup); ++lane) emit(row - kGroup + lane, ready[lane]);
    }
  }

  // These two must be inlined: GCC deletes a call to a function that does nothing but prefetch.
  KG_HOST_DEVICE void prefetch_offsets(int64_t node) const {
    if (uint64_t(node) >= uint64_t(num_nodes)) return;
    __builtin_prefetch(offsets + 2 * node + first);
    __builtin_prefetch(offsets + 2 * node + last);
  }

  // A branch on the degree is mispredicted, which costs more than fetching a line twice.
  KG_HOST_DEVICE void prefetch_messages(Drawn drawn, int32_t k) const {
    const int32_t* row = pairs + 2 * int64_t(drawn.span.begin);
    if (k == 0 || (k > 8 && drawn.span.degree < 56)) {
      for (int at = 0; at < 64; at += 8) __builtin_prefetch(row + 2 * std::min(at, drawn.span.degree));
    } else {
      for (int32_t draw = 0; draw < k; ++draw) __builtin_prefetch(row + 2 * drawn[draw]);
    }
  }
};

}  // namespace kgdgl
