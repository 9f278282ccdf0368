// All that a ComplEx or DistMult step needs from a batch of triples, in one pass, and its gradient.
//
// entities: [*, dim]; relations: [2R, dim]; triples: [size, 3]. A vector holds `half` real parts, then
// `half` imaginary parts, then plain reals; DistMult has half = 0. With i the inverse of r:
//   queries [2 size, dim]   h r, then t i          positives [2 size]   <h r, t>, then <t i, h>
//   pairs [size, dim]       conj(h) t              penalties [size]     sum of 2|h|³ + 2|t|³ + |r|³ + |i|³
// Forward, a thread takes whole triples. Backward, it owns a share of the gradient rows and visits the
// triples that touch one, so that the scatter needs no atomics and adds in a fixed order.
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
  // A triple reads twenty short streams at once, which is more than the hardware follows.
  template <class... Rows>
  KG_HOST_DEVICE void prefetch(Rows... rows) const {
    ((__builtin_prefetch(rows + at, 0, 2), __builtin_prefetch(rows + at + imaginary, 0, 2)), ...);
  }
  void add(float* row, Number value) const { write(row, read(row) + value); }
};

// Calls body(lanes) over all the numbers of a vector.
template <class Body>
KG_HOST_DEVICE void for_each_lanes(int64_t dim, int64_t half, Body&& body) {
  for_each_vector(half, [&](int64_t at, int count) { body(Lanes{at, half, count}); });
  for_each_vector(dim - 2 * half, [&](int64_t at, int count) { body(Lanes{2 * half + at, 0, count}); });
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
      const int64_t m = std::min(n + 1, size - 1);
      const TripleOffsets of(triples + 3 * n, num_relations, dim), next(triples + 3 * m, num_relations, dim);
      Vec forward{}, backward{}, penalty{};
      for_each_lanes(dim, half, [&](Lanes lanes) {
        lanes.prefetch(entities + next.head, entities + next.tail, relations + next.relation, relations + next.inverse,
                       queries + m * dim, queries + (size + m) * dim, pairs + m * dim);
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
  parallel_for(context, context.threads, 1, [&](int64_t part, int64_t) __attribute__((flatten)) {
    auto owns = [&](int64_t n, int role) { return triples[3 * n + role] % context.threads == part; };
    std::vector<int64_t> mine;
    for (int64_t n = 0; n < size; ++n)
      if (owns(n, 0) || owns(n, 1) || owns(n, 2)) mine.push_back(n);
    for (size_t place = 0; place < mine.size(); ++place) {
      const int64_t n = mine[place], m = mine[std::min(place + 1, mine.size() - 1)];
      const TripleOffsets of(triples + 3 * n, num_relations, dim), next(triples + 3 * m, num_relations, dim);
      const bool head = owns(n, 0), relation = owns(n, 1), tail = owns(n, 2);
      const bool next_head = owns(m, 0), next_tail = owns(m, 2);
      const Vec forward = splat(positive_grads[n]), backward = splat(positive_grads[size + n]);
      const Vec penalty = splat(penalty_grads[n]);
      for_each_lanes(dim, half, [&](Lanes lanes) {
        lanes.prefetch(entities + next.head, entities + next.tail, relations + next.relation, relations + next.inverse,
                       query_grads + m * dim, query_grads + (size + m) * dim, pair_grads + m * dim);
        if (next_head) lanes.prefetch(entity_grads + next.head);
        if (next_tail) lanes.prefetch(entity_grads + next.tail);
        const Terms<Vec> slopes{lanes.read(query_grads + n * dim), lanes.read(query_grads + (size + n) * dim),
                                lanes.read(pair_grads + n * dim), forward, backward, penalty};
        const Triple<Vec> grads = read_triple(lanes, entities, relations, of).gradients(slopes, kRoot);
        if (head) lanes.add(entity_grads + of.head, grads.h);
        if (tail) lanes.add(entity_grads + of.tail, grads.t);
        if (relation) lanes.add(relation_grads + of.relation, grads.r);
        if (relation) lanes.add(relation_grads + of.inverse, grads.i);
      });
    }
  });
}
KG_EXPORT(triple_terms_backward);

}  // namespace kgdgl
