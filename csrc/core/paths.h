// The path model's weights, and the rule that bounds its frontier. kgdgl/ops/path_reference.py has the equations.
#pragma once

#include <math.h>

#include "core/adjacency.h"

namespace kgdgl {

constexpr int kWidth = 32;  // of a state; the head is twice as wide
constexpr int kMatrix = kWidth * kWidth;
constexpr float kNormFloor = 0.01f, kPrior = -8, kNormalising = 0.03f;

// A query's own rows of kWidth values: its start, kLayerRows for each layer, then kHeadRows for each half of the head.
enum LayerRow { kMix, kSame, kInverse, kSum, kRoot, kMean, kBias, kDegree, kGain, kShift, kSize, kLayerRows };
enum HeadRow { kHeadBias, kHeadDegree, kHeadCount, kHeadSeen, kHeadOut, kHeadRows };

// Float is const float for the weights, and float for their gradients.
template <class Float>
struct PathWeights {
  Float* own;       // [queries, rows, kWidth]
  Float* basis;     // [2R, layers, rank, kWidth]
  Float* matrices;  // [layers + 1, 2, kWidth, kWidth]: for messages and the old state; last, the head's halves
  Float* kinds;     // [2R, 2, kWidth]; null where there is no head, whose rows and matrices are then absent
  int64_t layers, rank;

  KG_HOST_DEVICE int64_t rows() const { return 1 + layers * kLayerRows + (kinds ? 2 * kHeadRows : 0); }

  KG_HOST_DEVICE Float* start(int64_t query) const { return own + query * rows() * kWidth; }

  KG_HOST_DEVICE Float* layer_row(int64_t query, int layer, LayerRow row) const {
    return start(query) + (1 + layer * kLayerRows + row) * kWidth;
  }

  KG_HOST_DEVICE Float* head_row(int64_t query, int half, HeadRow row) const {
    return start(query) + (1 + layers * kLayerRows + 2 * row + half) * kWidth;
  }

  KG_HOST_DEVICE Float* vectors(int64_t relation, int layer) const {
    return basis + (relation * layers + layer) * rank * kWidth;
  }

  KG_HOST_DEVICE Float* matrix(int64_t layer, int which) const { return matrices + (2 * layer + which) * kMatrix; }

  KG_HOST_DEVICE Float* kind(int64_t relation, int half) const { return kinds + (2 * relation + half) * kWidth; }
};

// At most k of a row's edges, evenly spaced from a random start, so that each relation has its share. Floyd's
// algorithm would take k^2 steps, and k may be in the thousands.
struct EvenSample {
  int64_t first, step;  // places, in 65,536ths
  int32_t size;
  float weight;

  KG_HOST_DEVICE EvenSample(Span row, int32_t k, int64_t seed, int32_t node, int layer)
      : first(int64_t(row.begin) << 16), step(1 << 16), size(row.degree), weight(1) {
    if (row.degree <= k) return;
    step = (int64_t(row.degree) << 16) / k, size = k, weight = block_weight(k, row.degree);
    first += int64_t(random_bits(stream_at(seed, node), layer) >> 16) * step >> 16;
  }

  KG_HOST_DEVICE int64_t operator[](int32_t draw) const { return (first + draw * step) >> 16; }
};

// In each layer but the last, the frontier sends at most `budget` messages. In the last, a candidate reads at most
// `fan_in` of its edges.
struct PathLimits {
  int64_t budget, fan_in, seed;

  // The senders are the nodes that had been reached after some layer: the last one after which they were this few.
  KG_HOST_DEVICE bool can_all_send(int64_t nodes) const { return nodes <= budget + 1; }

  // The most messages that each may send. messages(k) is how many they would send with a fan-out of k.
  template <class Messages>
  KG_HOST_DEVICE int32_t fan_out(Messages&& messages) const {
    int32_t low = 1, high = int32_t(budget);
    if (messages(high) <= budget) return high;
    while (high - low > 1) (messages((low + high) / 2) <= budget ? low : high) = (low + high) / 2;
    return low;
  }
};

// Query q has the candidates ids[q * stride ..][0 .. size); -1 is padding.
struct PathCandidates {
  const int32_t* ids;
  int64_t stride, size;

  KG_HOST_DEVICE const int32_t* of(int64_t query) const { return ids + query * stride; }
};

struct PathProblem {
  PathQueries queries;
  PathWeights<const float> weights;
  PathLimits limits;
  PathCandidates candidates;
};

// A query's loss: the softmax's, of the answer among rivals with corrected scores, plus a penalty on the square of the
// logarithm of the estimated sum of exp(score), which makes scores approximate log-probabilities.
struct PathLoss {
  float value, answer_slope, rivals_slope;  // the last is the sum over the rivals

  // rivals: the logarithm of the sum of exp(corrected score) over them.
  KG_HOST_DEVICE PathLoss(float answer, float correction, float rivals) {
    const float corrected = log_sum(answer + correction, rivals), total = log_sum(answer, rivals);
    const float share = expf(rivals - corrected), pull = 2 * kNormalising * total;
    value = corrected - answer - correction + kNormalising * total * total;
    answer_slope = significant(pull * expf(answer - total) - share);
    rivals_slope = significant(pull * expf(rivals - total) + share);
  }

  // The slope of a rival with this share of the rivals' sum. A share below 1 / kept is raised to that or dropped, at
  // random and without bias, so that few rivals need a backward pass.
  KG_HOST_DEVICE float slope(float share, float kept, int64_t seed, int64_t query, int64_t column) const {
    const float draw = float(random_bits(stream_at(~seed, query), uint32_t(column)) >> 8) * 0x1p-24f;
    return draw < share * kept ? rivals_slope * fmaxf(share, 1 / kept) : 0.f;
  }

  KG_HOST_DEVICE static float log_sum(float a, float b) { return fmaxf(a, b) + log1pf(expf(-fabsf(a - b))); }

  // A smaller slope changes nothing, and would lead to denormals, which are slow.
  KG_HOST_DEVICE static float significant(float slope) { return fabsf(slope) < 1e-7f ? 0.f : slope; }
};

}  // namespace kgdgl

// Both devices take `scratch` [blocks, words], which only a GPU uses.
#define KG_PATH_PARAMETERS                                                                                       \
  KG_PATH_QUERY_PARAMETERS, const float *own, const float *basis, const float *matrices, const float *kinds,    \
      int64_t layers, int64_t rank, int64_t budget, int64_t fan_in, int64_t seed, const int32_t *candidates,    \
      int64_t stride, int64_t columns, int32_t *scratch, int64_t blocks, int64_t words
#define KG_PATH_PROBLEM                                                                               \
  PathProblem{KG_PATH_QUERIES, {own, basis, matrices, kinds, layers, rank}, {budget, fan_in, seed}, \
              {candidates, stride, columns}}
