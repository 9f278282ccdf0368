// All that a ComplEx or DistMult step needs from a batch of triples, in one pass, and its gradient.
//
// The terms and the layout are those of cpu/triple_terms.cpp. A warp takes a triple, a number to a lane.
// Going back, triples meet at entities and relations and add atomically.
#include "core/triple.h"
#include "cuda/team.h"

namespace kgdgl {
namespace {

struct SquareRoot {
  __host__ __device__ float operator()(float value) const { return sqrtf(value); }
};

// One number of a vector; a plain real has `imaginary` = 0.
struct Place {
  int64_t at, imaginary;

  __device__ Complex<float> read(const float* row) const { return {row[at], imaginary ? row[at + imaginary] : 0.f}; }

  __device__ void write(float* row, Complex<float> value) const {
    row[at] = value.re;
    if (imaginary) row[at + imaginary] = value.im;
  }

  __device__ void add(float* row, Complex<float> value) const {
    atomicAdd(row + at, value.re);
    if (imaginary) atomicAdd(row + at + imaginary, value.im);
  }
};

struct Batch {
  const float *entities, *relations;
  const int32_t* triples;
  int64_t size, num_relations, dim, half;

  // Calls body(place, numbers, offsets) for this lane's share of triple n.
  template <class Body>
  __device__ void for_own_numbers(int64_t n, Body&& body) const {
    const TripleOffsets of(triples + 3 * n, num_relations, dim);
    for (int64_t number = lane_number(); number < dim - half; number += kWarp) {
      const Place place = number < half ? Place{number, half} : Place{number + half, 0};
      body(place,
           Triple<float>{place.read(entities + of.head), place.read(entities + of.tail),
                         place.read(relations + of.relation), place.read(relations + of.inverse)},
           of);
    }
  }
};

__global__ void find_terms(Batch batch, float* queries, float* positives, float* pairs, float* penalties) {
  const int64_t n = warp_number(), size = batch.size, dim = batch.dim;
  if (n >= size) return;
  float tail_positive = 0, head_positive = 0, penalty = 0;
  batch.for_own_numbers(n, [&](Place place, const Triple<float>& triple, const TripleOffsets&) {
    const Terms<float> terms = triple.terms(SquareRoot{});
    place.write(queries + n * dim, terms.tail_query);
    place.write(queries + (size + n) * dim, terms.head_query);
    place.write(pairs + n * dim, terms.pair);
    tail_positive += terms.tail_positive, head_positive += terms.head_positive, penalty += terms.penalty;
  });
  const Team warp;
  tail_positive = warp.reduce(tail_positive), head_positive = warp.reduce(head_positive),
  penalty = warp.reduce(penalty);
  if (warp.lane() == 0) positives[n] = tail_positive, positives[size + n] = head_positive, penalties[n] = penalty;
}

__global__ void spread_terms(Batch batch, const float* queries, const float* positives, const float* pairs,
                             const float* penalties, float* entity_grads, float* relation_grads) {
  const int64_t n = warp_number(), size = batch.size, dim = batch.dim;
  if (n >= size) return;
  batch.for_own_numbers(n, [&](Place place, const Triple<float>& triple, const TripleOffsets& of) {
    const Terms<float> slopes{place.read(queries + n * dim), place.read(queries + (size + n) * dim),
                              place.read(pairs + n * dim),   positives[n],
                              positives[size + n],           penalties[n]};
    const Triple<float> grads = triple.gradients(slopes, SquareRoot{});
    place.add(entity_grads + of.head, grads.h);
    place.add(entity_grads + of.tail, grads.t);
    place.add(relation_grads + of.relation, grads.r);
    place.add(relation_grads + of.inverse, grads.i);
  });
}

}  // namespace

void triple_terms(const Context& context, const float* entities, const float* relations, const int32_t* triples,
                  int64_t size, int64_t num_relations, int64_t dim, int64_t half, float* queries, float* positives,
                  float* pairs, float* penalties) {
  launch(context, warp_each(size), find_terms, Batch{entities, relations, triples, size, num_relations, dim, half},
         queries, positives, pairs, penalties);
}
KG_EXPORT(triple_terms);

// Adds to entity_grads and relation_grads.
void triple_terms_backward(const Context& context, const float* entities, const float* relations,
                           const int32_t* triples, int64_t size, int64_t num_relations, int64_t dim, int64_t half,
                           const float* query_grads, const float* positive_grads, const float* pair_grads,
                           const float* penalty_grads, float* entity_grads, float* relation_grads) {
  launch(context, warp_each(size), spread_terms, Batch{entities, relations, triples, size, num_relations, dim, half},
         query_grads, positive_grads, pair_grads, penalty_grads, entity_grads, relation_grads);
}
KG_EXPORT(triple_terms_backward);

}  // namespace kgdgl
