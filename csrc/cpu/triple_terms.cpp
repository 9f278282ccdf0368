// All that a ComplEx or DistMult step needs from a batch of triples, in one pass, and its gradient.
//
// entities: [*, dim]; relations: [2R, dim]; triples: [size, 3]. A vector holds `half` real parts, then
// `half` imaginary parts, then plain reals; DistMult has half = 0. With i the inverse of r:
//   queries [2 size, dim]   h r, then t i          positives [2 size]   <h r, t>, then <t i, h>
//   pairs [size, dim]       conj(h) t              penalties [size]     sum of 2|h|³ + 2|t|³ + |r|³ + |i|³
// Forward, a thread takes whole triples. Backward, it takes a band of columns of every triple, so that
// the scatter needs no atomics and adds in a fixed order.
#include "core/triple.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgdgl {
namespace {

using Number = Complex<Vec>;

// Up to kLanes numbers of a vector; plain reals have `imaginary` = 0.
struct Lanes {
  int64_t at, imaginary;
  int count;

  Number read(const float* row) const {
    return {load(row + at, count), imaginary ? load(row + at + imaginary, count) : Vec{}};
  }
  void write(float* row, Number value) const {
    store(row + at, value.re, count);
    if (imaginary) store(row + at + imaginary, value.im, count);
  }
  void add(float* row, Number value) const { write(row, read(row) + value); }
};

// Calls body(lanes) over the numbers [begin, end) of a vector, which holds dim - half of them.
template <class Body>
inline __attribute__((always_inline)) void for_each_lanes(int64_t begin, int64_t end, int64_t half, Body&& body) {
  const int64_t middle = std::clamp(half, begin, end);
  for_each_vector(middle - begin, [&](int64_t at, int count) { body(Lanes{begin + at, half, count}); });
  for_each_vector(end - middle, [&](int64_t at, int count) { body(Lanes{middle + half + at, 0, count}); });
}

inline Triple<Vec> read_triple(Lanes lanes, const float* entities, const float* relations, const TripleOffsets& of) {
  return {lanes.read(entities + of.head), lanes.read(entities + of.tail), lanes.read(relations + of.relation),
          lanes.read(relations + of.inverse)};
}

constexpr auto kRoot = [](Vec value) { return square_root(value); };

}  // namespace

void triple_terms(const Context& context, const float* entities, const float* relations,
                  const int32_t* triples, int64_t size, int64_t num_relations, int64_t dim, int64_t half,
                  float* queries, float* positives, float* pairs, float* penalties) {
  parallel_for(context, size, rows_per_run(4 * dim), [&](int64_t begin, int64_t end) __attribute__((flatten)) {
    for (int64_t n = begin; n < end; ++n) {
      const TripleOffsets of(triples + 3 * n, num_relations, dim);
      Vec forward{}, backward{}, penalty{};
      for_each_lanes(0, dim - half, half, [&](Lanes lanes) {
        const Terms<Vec> terms = read_triple(lanes, entities, relations, of).terms(kRoot);
        lanes.write(queries + n * dim, terms.tail_query);
        lanes.write(queries + (size + n) * dim, terms.head_query);
        lanes.write(pairs + n * dim, terms.pair);
        forward += terms.tail_positive;
        backward += terms.head_positive;
        penalty += terms.penalty;
      });
      positives[n] = sum_of(forward);
      positives[size + n] = sum_of(backward);
      penalties[n] = sum_of(penalty);
    }
  });
}
KG_EXPORT(triple_terms);

// Adds to entity_grads and relation_grads.
void triple_terms_backward(const Context& context, const float* entities, const float* relations,
                           const int32_t* triples, int64_t size, int64_t num_relations, int64_t dim, int64_t half,
                           const float* query_grads, const float* positive_grads, const float* pair_grads,
                           const float* penalty_grads, float* entity_grads, float* relation_grads) {
  const int64_t band = ((dim - half - 1) / (16 * context.threads) + 1) * 16;  // whole cache lines
  parallel_for(context, dim - half, band, [&](int64_t begin, int64_t end) __attribute__((flatten)) {
    for (int64_t n = 0; n < size; ++n) {
      const TripleOffsets of(triples + 3 * n, num_relations, dim);
      const Vec forward = splat(positive_grads[n]), backward = splat(positive_grads[size + n]);
      const Vec penalty = splat(penalty_grads[n]);
      for_each_lanes(begin, end, half, [&](Lanes lanes) {
        const Terms<Vec> slopes{lanes.read(query_grads + n * dim), lanes.read(query_grads + (size + n) * dim),
                                lanes.read(pair_grads + n * dim), forward, backward, penalty};
        const Triple<Vec> grads = read_triple(lanes, entities, relations, of).gradients(slopes, kRoot);
        lanes.add(entity_grads + of.head, grads.h);
        lanes.add(entity_grads + of.tail, grads.t);
        lanes.add(relation_grads + of.relation, grads.r);
        lanes.add(relation_grads + of.inverse, grads.i);
      });
    }
  });
}
KG_EXPORT(triple_terms_backward);

}  // namespace kgdgl
