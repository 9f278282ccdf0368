// All that a ComplEx or DistMult step needs from a batch of triples, in one pass, and its gradient.
//
// entities: [*, dim]; relations: [2R, dim]; triples: [size, 3]. A vector holds `half` real parts, then
// `half` imaginary parts, then plain reals; DistMult has half = 0. With i the inverse of r:
//   queries [2 size, dim]   h r, then t i          positives [2 size]   <h r, t>, then <t i, h>
//   pairs [size, dim]       conj(h) t              penalties [size]     sum of 2|h|³ + 2|t|³ + |r|³ + |i|³
// Forward, a thread takes whole triples. Backward, it takes a band of columns of every triple, so that
// the scatter needs no atomics and adds in a fixed order.
#include "core/complex.h"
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

inline Vec modulus(Number z) { return square_root(z.dot(z)); }
inline Vec cube(Number z) { return z.dot(z) * modulus(z); }

struct Offsets {
  int64_t head, relation, inverse, tail;
  Offsets(const int32_t* triple, int64_t num_relations, int64_t dim)
      : head(triple[0] * dim), relation(triple[1] * dim), inverse(relation + num_relations * dim), tail(triple[2] * dim) {}
};

}  // namespace

void triple_terms(const Context& context, const float* entities, const float* relations,
                  const int32_t* triples, int64_t size, int64_t num_relations, int64_t dim, int64_t half,
                  float* queries, float* positives, float* pairs, float* penalties) {
  parallel_for(context, size, rows_per_run(4 * dim), [&](int64_t begin, int64_t end) __attribute__((flatten)) {
    for (int64_t n = begin; n < end; ++n) {
      const Offsets of(triples + 3 * n, num_relations, dim);
      Vec forward{}, backward{}, penalty{};
      for_each_lanes(0, dim - half, half, [&](Lanes lanes) {
        const Number h = lanes.read(entities + of.head), t = lanes.read(entities + of.tail);
        const Number r = lanes.read(relations + of.relation), i = lanes.read(relations + of.inverse);
        lanes.write(queries + n * dim, h * r);
        lanes.write(queries + (size + n) * dim, t * i);
        lanes.write(pairs + n * dim, h.conjugate() * t);
        forward += (h * r).dot(t);
        backward += (t * i).dot(h);
        penalty += 2.f * (cube(h) + cube(t)) + cube(r) + cube(i);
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
      const Offsets of(triples + 3 * n, num_relations, dim);
      const Vec forward = splat(positive_grads[n]), backward = splat(positive_grads[size + n]);
      const Vec penalty = splat(3.f * penalty_grads[n]);
      for_each_lanes(begin, end, half, [&](Lanes lanes) {
        const Number h = lanes.read(entities + of.head), t = lanes.read(entities + of.tail);
        const Number r = lanes.read(relations + of.relation), i = lanes.read(relations + of.inverse);
        const Number d_hr = lanes.read(query_grads + n * dim) + t.scaled(forward);
        const Number d_ti = lanes.read(query_grads + (size + n) * dim) + h.scaled(backward);
        const Number d_pair = lanes.read(pair_grads + n * dim);
        lanes.add(entity_grads + of.head, d_hr * r.conjugate() + (t * i).scaled(backward) +
                                              t * d_pair.conjugate() + h.scaled(2.f * penalty * modulus(h)));
        lanes.add(entity_grads + of.tail, d_ti * i.conjugate() + (h * r).scaled(forward) + h * d_pair +
                                              t.scaled(2.f * penalty * modulus(t)));
        lanes.add(relation_grads + of.relation, d_hr * h.conjugate() + r.scaled(penalty * modulus(r)));
        lanes.add(relation_grads + of.inverse, d_ti * t.conjugate() + i.scaled(penalty * modulus(i)));
      });
    }
  });
}
KG_EXPORT(triple_terms_backward);

}  // namespace kgdgl
