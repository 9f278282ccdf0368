// The sampling rule for one node, with a draw to each lane of a team.
#pragma once

#include "core/sampling.h"
#include "cuda/team.h"

namespace kgdgl {

// Draws [first, first + team.size), given whether an earlier group took this lane's candidate. The lanes
// show their picks in turn, and by its own turn a lane has seen all that could take its candidate.
__device__ inline int32_t settle(Team team, int32_t wanted, bool taken, int32_t first, int32_t k, int32_t degree) {
  const int lane = team.lane(), draws = min(team.size, k - first);
  for (int turn = 0; turn + 1 < draws; ++turn) {
    const int32_t shown = __shfl_sync(~0u, pick(wanted, taken, first + lane, k, degree), lane_number() - lane + turn);
    taken |= turn < lane && shown == wanted;
  }
  return pick(wanted, taken, first + lane, k, degree);
}

// Calls emit(draw, pick) for the k draws. All lanes of the warp must call it. With more draws than a warp
// has lanes, the picks wait in `scratch` [k], which `emit` may then overwrite; with fewer, in registers.
template <class Scratch, class Emit>
__device__ void for_each_pick(Team team, Stream stream, int32_t k, int32_t degree, Scratch* scratch, Emit&& emit) {
  const int lane = team.lane();
  if (k <= team.size) {
    const int32_t picked = settle(team, candidate(stream, lane, k, degree), false, 0, k, degree);
    if (lane < k) emit(lane, picked);
    return;
  }
  for (int32_t first = 0; first < k; first += team.size) {
    const int32_t wanted = candidate(stream, first + lane, k, degree);
    bool taken = false;
    for (int32_t earlier = 0; earlier < first; ++earlier) taken |= scratch[earlier] == wanted;
    const int32_t picked = settle(team, wanted, taken, first, k, degree);
    if (first + lane < k) scratch[first + lane] = picked;
    __syncwarp();
  }
  for (int32_t draw = lane; draw < k; draw += team.size) emit(draw, int32_t(scratch[draw]));
}

// The nodes to sample for, and which of their messages count. Rows past the last have none.
struct Frontier {
  const int64_t* offsets;
  const int32_t* pairs;
  int64_t num_nodes;
  const int64_t* nodes;
  int64_t size, first, last;

  __device__ int64_t node(int64_t row) const { return row < size ? nodes[row] : -1; }

  __device__ Span span(int64_t row) const { return span_of(offsets, num_nodes, node(row), first, last); }
};

}  // namespace kgdgl
