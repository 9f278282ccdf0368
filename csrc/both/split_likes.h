// A window of each user's likes, evenly spread from a random start, and some of those drawn as targets.
//
// A user's first counts[user] targets leave the history, and weigh scales[user] times their strength. The others stay
// in it and weigh 0. Missing likes are -1 and weigh 0. users: [size]; offsets, items, strengths (null for ones): each
// user's likes; history and its weights: [size, window]; targets and theirs: [size, draws]. A row is a user's.
#pragma once

#include "core/random.h"

namespace kgdgl {

void split_likes(const Context& context, const int64_t* users, const int64_t* offsets, const int32_t* items,
                 const float* strengths, const int32_t* counts, const float* scales, int64_t window, int64_t draws,
                 int64_t seed, int64_t size, int32_t* history, float* history_weights, int32_t* targets,
                 float* target_weights) {
  for_each_row(context, size, 16 * window, KG_BODY(Lanes lanes, int64_t row) {
    const int64_t user = users[row], begin = offsets[user], length = offsets[user + 1] - begin;
    const int64_t present = length < window ? length : window;
    const Stream stream = stream_at(seed, row);
    const int64_t start = random_below(stream, 0, length);
    int32_t* own = history + row * window;
    float* weights = history_weights + row * window;
    for (int64_t slot = lanes.first; slot < window; slot += lanes.stride) {
      const int64_t place = begin + (length > window ? (slot * length + start) / window : slot);
      own[slot] = slot < present ? items[place] : -1;
      weights[slot] = slot < present ? (strengths ? strengths[place] : 1.f) : 0.f;
    }
    lanes.meet();
    // Fisher and Yates's shuffle, as far as the targets go.
    for (int64_t draw = 0; lanes.first == 0 && draw < draws; ++draw) {
      const int64_t other = draw + (draw < present ? random_below(stream, 1 + draw, present - draw) : 0);
      const int32_t item = own[other];
      const float weight = weights[other];
      const bool asked = draw < counts[user];
      own[other] = own[draw], weights[other] = weights[draw];
      own[draw] = asked ? -1 : item, weights[draw] = asked ? 0.f : weight;
      targets[row * draws + draw] = item, target_weights[row * draws + draw] = asked ? weight * scales[user] : 0.f;
    }
  });
}
KG_EXPORT(split_likes);

}  // namespace kgdgl
