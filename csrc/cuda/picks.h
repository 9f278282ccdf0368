// The sampling rules for one row, shared among the lanes of a team.
#pragma once

#include "core/frontier.h"
#include "core/weighted.h"
#include "cuda/team.h"

namespace kgdgl {

// Draws [first, first + turns), given whether an earlier group took this lane's candidate. The lanes
// show their picks in turn, and by its own turn a lane has seen all that could take its candidate.
__device__ inline int32_t settle(Team team, int32_t wanted, bool taken, int32_t first, int turns, int32_t count,
                                 int32_t degree) {
  const int lane = team.lane();
  for (int turn = 0; turn + 1 < turns; ++turn) {
    const int32_t shown = __shfl_sync(~0u, pick(wanted, taken, first + lane, count, degree), lane_number() - lane + turn);
    taken |= turn < lane && shown == wanted;
  }
  return pick(wanted, taken, first + lane, count, degree);
}

// Calls emit(draw, pick) for a row's `count` uniform draws, a draw to a lane. All lanes of the warp must call it,
// with one k, which no count exceeds. With more draws than a warp has lanes, the picks wait in `scratch` [count],
// which `emit` may then overwrite; with fewer, in registers.
template <class Scratch, class Emit>
__device__ void for_each_pick(Team team, Stream stream, int32_t k, int32_t count, int32_t degree, Scratch* scratch,
                              Emit&& emit) {
  const int lane = team.lane();
  if (k <= team.size) {
    const int32_t picked = settle(team, candidate(stream, lane, count, degree), false, 0, k, count, degree);
    if (lane < count) emit(lane, picked);
    return;
  }
  for (int32_t first = 0; first < count; first += team.size) {
    const int32_t wanted = candidate(stream, first + lane, count, degree);
    bool taken = false;
    for (int32_t earlier = 0; earlier < first; ++earlier) taken |= scratch[earlier] == wanted;
    const int32_t picked = settle(team, wanted, taken, first, min(team.size, count - first), count, degree);
    if (first + lane < count) scratch[first + lane] = picked;
    __syncwarp();
  }
  for (int32_t draw = lane; draw < count; draw += team.size) emit(draw, int32_t(scratch[draw]));
}

// The place of the message under a point of a row's line.
__device__ inline int32_t place_under(const int64_t* ends, Span span, int64_t point) {
  while (span.degree > 1) span = halved(ends, span, point);
  return span.begin;
}

// Calls emit(draw, place, width, length) for a row's `count` distinct draws by weight. All lanes of the warp must
// call it. The draws follow each other, and the lanes share out the gaps: each keeps its first in registers, and any
// more in `gaps` [count, 2]. A lane emits the draws whose gaps it keeps, the first of them along with the others'.
template <class Emit>
__device__ void for_each_weighted_pick(Team team, Stream stream, const int64_t* ends, Span span, int32_t count,
                                       int64_t* gaps, Emit&& emit) {
  const int lane = team.lane();
  int64_t length = count ? ends[span.begin + span.degree - 1] : 0, own_at = 0, own_width = 0, own_length = 0;
  int32_t own_place = 0;
  for (int32_t draw = 0; __any_sync(~0u, draw < count); ++draw) {
    const int64_t point = random_point(stream, draw, length);
    int64_t shift = shift_by_gap(point, own_at, own_width);
    for (int32_t gap = lane + team.size; gap < draw; gap += team.size)
      shift += shift_by_gap(point, gaps[2 * gap], gaps[2 * gap + 1]);
    shift = team.reduce(shift);
    if (draw >= count) continue;
    const int32_t place = place_under(ends, span, point + shift);
    const int64_t from = start_on_line(ends, span.begin, place), width = ends[place] - from;
    own_at = gap_after_cut(own_at, point, width);
    for (int32_t gap = lane + team.size; gap < draw; gap += team.size)
      gaps[2 * gap] = gap_after_cut(gaps[2 * gap], point, width);
    if (draw == lane) {
      own_at = from - shift, own_width = width, own_length = length, own_place = place;
    } else if ((draw & (team.size - 1)) == lane) {
      gaps[2 * draw] = from - shift, gaps[2 * draw + 1] = width;
      emit(draw, place, width, length);
    }
    length -= width;
  }
  if (lane < count) emit(lane, own_place, own_width, own_length);
}

// A row's part of the frontier's room for gaps, which there is only where k exceeds a warp.
__device__ inline int64_t* gaps_from(const Frontier& frontier, int64_t start) {
  return frontier.gaps ? frontier.gaps + 2 * start : nullptr;
}

}  // namespace kgdgl
