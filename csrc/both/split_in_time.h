// A run of each user's likes from a random start as targets, and the likes just before it as their history.
//
// The start is one of the user's last asked[user] likes, and is their first only if they have no other. Up to
// counts[user] targets weigh scales[user] times their strength; the others repeat the first and weigh 0. Missing likes
// are -1 and weigh 0. users: [size]; offsets, items, strengths, periods: each user's likes, oldest first; recency:
// [window]; history and its weights: [size, window], latest first; targets, their weights and their periods:
// [size, draws]. A row is a user's.
#pragma once

#include "core/random.h"

namespace kgdgl {

void split_in_time(const Context& context, const int64_t* users, const int64_t* offsets, const int32_t* items,
                   const float* strengths, const int32_t* periods, const int64_t* asked, const int32_t* counts,
                   const float* scales, const float* recency, int64_t draws, int64_t seed, int64_t size, int64_t window,
                   int32_t* history, float* history_weights, int32_t* targets, float* target_weights,
                   int32_t* target_periods) {
  for_each_row(context, size, 8 * window, KG_BODY(Lanes lanes, int64_t row) {
    const int64_t user = users[row], begin = offsets[user], end = offsets[user + 1];
    const int64_t choices = asked[user] < end - begin ? asked[user] : end - begin - 1;
    const int64_t start = end - 1 - random_below(stream_at(seed, row), 0, choices > 1 ? choices : 1);
    for (int64_t slot = lanes.first; slot < window; slot += lanes.stride) {
      const int64_t place = start - 1 - slot;
      history[row * window + slot] = place >= begin ? items[place] : -1;
      history_weights[row * window + slot] = place >= begin ? strengths[place] * recency[slot] : 0.f;
    }
    for (int64_t slot = lanes.first; slot < draws; slot += lanes.stride) {
      const bool real = start >= begin, chosen = real && slot < counts[user] && start + slot < end;
      const int64_t place = chosen ? start + slot : start;
      targets[row * draws + slot] = real ? items[place] : -1;
      target_weights[row * draws + slot] = chosen ? strengths[place] * scales[user] : 0.f;
      target_periods[row * draws + slot] = real ? periods[place] : 0;
    }
  });
}
KG_EXPORT(split_in_time);

}  // namespace kgdgl
