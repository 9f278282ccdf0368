// The rule that picks k of a node's messages by weight. kgdgl/ops/weighted_draws.py is its torch reference.
//
// Weights are whole numbers, so that every device rounds alike. Laid end to end they make a line, on which message i
// ends at ends[i]. A draw takes the message under a uniform point. With degree >= k that message is then cut out of
// the line, which leaves a gap: a later point is moved past the gaps at or below it. So each draw is by weight among
// the messages left, at a cost that grows with the logarithm of the degree.
#pragma once

#include "core/sampling.h"

namespace kgdgl {

// Uniform in [0, length), to within length / 2^32.
KG_HOST_DEVICE int64_t random_point(Stream stream, uint32_t draw, int64_t length) {
  const uint64_t bits = random_bits(stream, draw);
  return int64_t((uint64_t(length) >> 32) * bits + ((uint64_t(length) & 0xffffffff) * bits >> 32));
}

// How far a gap moves a point. `at` is its place on the line as that now stands.
// This and the next use masks: of a choice GCC makes a branch for AVX2, which is mispredicted every other time.
KG_HOST_DEVICE int64_t shift_by_gap(int64_t point, int64_t at, int64_t width) { return width & -int64_t(at <= point); }

// Where a gap stands once the message of that width under the point is cut out too.
KG_HOST_DEVICE int64_t gap_after_cut(int64_t at, int64_t point, int64_t width) { return at - (width & -int64_t(at > point)); }

// Halves a span that holds the message under the point, unless it has only that one.
KG_HOST_DEVICE Span halved(const int64_t* ends, Span span, int64_t point) {
  const int32_t half = span.degree / 2;
  return {span.begin + (half & -int32_t(ends[span.begin + half - (half > 0)] <= point)), span.degree - half};
}

// Where the message at `place` begins on the line of the node whose span that is.
KG_HOST_DEVICE int64_t start_on_line(const int64_t* ends, int32_t begin, int32_t place) {
  return ends[place - (place > begin)] & -int64_t(place > begin);
}

// How many messages a draw of that width, from a line of that length, stands for in a block, where degree > k.
// It mixes Des Raj's unbiased estimates, one for each draw, so that equal weights give degree / k.
KG_HOST_DEVICE float block_weight(int32_t draw, int32_t k, int32_t degree, int64_t width, int64_t length) {
  const double rarity = double(degree - k) * double(length) / (double(width) * double(degree - draw));
  return float((rarity + double(k - draw - 1)) * double(degree) / (double(k) * double(degree - draw - 1)));
}

}  // namespace kgdgl
