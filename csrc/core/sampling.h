// The rule that picks k of a node's messages, numbered from 0 to degree - 1.
//
// With degree >= k it is Floyd's algorithm: draw j takes its `candidate`, or its `fallback` if an
// earlier draw took that, and every subset is equally likely. With fewer, every draw takes its
// candidate. kgdgl/ops/draws.py is the torch reference.
#pragma once

#include "core/random.h"

namespace kgdgl {

// A run of GraphIndex.incoming. A graph has fewer than 2^31 messages.
struct Span {
  int32_t begin;
  int32_t degree;
};

// Rows [first, last) of a node's two: 0 holds forward messages, 1 inverse ones. Padding has none.
KG_HOST_DEVICE Span span_of(const int64_t* offsets, int64_t num_nodes, int64_t node, int64_t first,
                            int64_t last) {
  if (uint64_t(node) >= uint64_t(num_nodes)) return {0, 0};
  const int64_t begin = offsets[2 * node + first];
  return {int32_t(begin), int32_t(offsets[2 * node + last] - begin)};
}

// Above every earlier pick, so never a repeat.
KG_HOST_DEVICE int32_t fallback(int32_t draw, int32_t k, int32_t degree) { return degree - k + draw; }

KG_HOST_DEVICE int32_t candidate(Stream stream, int32_t draw, int32_t k, int32_t degree) {
  return random_below(stream, draw, degree < k ? degree : fallback(draw, k, degree) + 1);
}

// `taken` says whether an earlier draw picked the candidate.
KG_HOST_DEVICE int32_t pick(int32_t candidate, bool taken, int32_t draw, int32_t k, int32_t degree) {
  return taken & (degree >= k) ? fallback(draw, k, degree) : candidate;
}

// How many messages each one in a block stands for. A block takes all where degree <= k.
KG_HOST_DEVICE float block_weight(int32_t k, int32_t degree) {
  return degree > k ? float(degree) / float(k) : 1.f;
}

}  // namespace kgdgl
