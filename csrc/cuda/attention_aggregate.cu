// Sums each row's K neighbours, weighted by the attention that the row's user pays to their relations.
//
// The equations and the layout are those of cpu/attention_aggregate.cpp. A team takes a row. Its lanes
// share out the slots to find the weights, then the columns, a quad each, to sum in registers.
// Going back, rows meet at shared neighbours and relations, so those gradients are added atomically.
#include <cfloat>

#include "cuda/lanes.h"
#include "cuda/quad.h"

namespace kgdgl {
namespace {

template <class T>
struct Fields {
  const T* features;
  const int32_t *nodes, *relations;
  const float* factors;
  const int32_t* own;
  const float* own_factors;
  int64_t size, rows, k, num_relations, dim;  // size = users * rows
  bool softmax;

  __device__ float factor(int64_t slot) const { return factors ? factors[slot] : 1.f; }

  __device__ int64_t score_of(int64_t row, int64_t slot) const { return row / rows * num_relations + relations[slot]; }

  // Padding reads as zeros.
  __device__ Packed<T> values(int64_t node, int64_t column) const {
    return node < 0 ? Packed<T>{} : load_quad(features + node * dim + column, dim - column);
  }

  __device__ int64_t own_node(int64_t row) const { return own && row < size ? own[row] : -1; }

  __device__ float own_factor(int64_t row) const { return own_factors ? own_factors[row] : 1.f; }

  // Calls body(slot) for this lane's share of the row's slots.
  template <class Body>
  __device__ void for_own_slots(Team team, int64_t row, Body&& body) const {
    if (row < size)
      for (int64_t slot = row * k + team.lane(); slot < (row + 1) * k; slot += team.size) body(slot);
  }
};

template <class T>
__device__ void attend(Team team, const Fields<T>& fields, int64_t row, const float* scores, float* attention) {
  float peak = -FLT_MAX, total = 0;
  fields.for_own_slots(team, row, [&](int64_t slot) {
    const float score = fields.nodes[slot] < 0 ? -INFINITY : scores[fields.score_of(row, slot)];
    attention[slot] = fields.softmax ? score : expf(score);
    peak = fmaxf(peak, score);
  });
  if (!fields.softmax) return;
  peak = team.reduce(peak, Max{});
  fields.for_own_slots(team, row, [&](int64_t slot) { total += expf(attention[slot] - peak) * fields.factor(slot); });
  total = team.reduce(total);
  const float scale = total == 0 ? 0.f : 1 / total;
  fields.for_own_slots(team, row, [&](int64_t slot) { attention[slot] = scale * expf(attention[slot] - peak); });
}

template <class T>
__global__ void aggregate_rows(Team team, Fields<T> fields, const float* scores, float* out, float* attention) {
  const int64_t row = team.number(), dim = fields.dim, begin = row * fields.k, end = begin + fields.k;
  attend(team, fields, row, scores, attention);
  __syncwarp();  // each lane now reads the weights that the others wrote
  if (row >= fields.size) return;
  auto weight = [&](int64_t slot) { return attention[slot] * fields.factor(slot); };
  for (int64_t column = team.lane() * kQuad; column < dim; column += team.size * kQuad) {
    Quad sum = weighted_sum(begin, end, [&](int64_t slot) { return fields.values(fields.nodes[slot], column); }, weight);
    sum.add(fields.own_factor(row), fields.values(fields.own_node(row), column).unpacked());
    store_quad(out + row * dim + column, dim - column, sum);
  }
}

struct Gradients {
  float *features, *scores, *factors, *own_factors;
};

template <class T>
__global__ void spread_rows(Team team, Fields<T> fields, const float* grad, const float* attention, Gradients out) {
  const int64_t row = team.number(), dim = fields.dim;
  // Gives a node its share of the row's gradient, and returns the gradient of its weight.
  auto spread = [&](int64_t node, float weight) {
    float pull = 0;
    if (node >= 0) {
      for (int64_t column = team.lane() * kQuad; column < dim; column += team.size * kQuad)
        pull += fields.values(node, column).unpacked().dot(load_quad(grad + row * dim + column, dim - column).unpacked());
      for (int64_t column = team.lane(); column < dim; column += team.size)
        atomicAdd(out.features + node * dim + column, weight * grad[row * dim + column]);
    }
    return team.reduce(pull);
  };
  const int64_t own = fields.own_node(row);
  const float own_pull = spread(own, own < 0 ? 0.f : fields.own_factor(row));
  if (row < fields.size && team.lane() == 0) out.own_factors[row] = own_pull;
  float mean = 0;
  for (int64_t i = 0, slot = row * fields.k; i < fields.k; ++i, ++slot) {
    const int64_t node = row < fields.size ? fields.nodes[slot] : -1;
    const float weight = node < 0 ? 0.f : attention[slot] * fields.factor(slot), pull = spread(node, weight);
    if (fields.softmax) mean += weight * pull;
    if (row < fields.size && (i & (team.size - 1)) == team.lane()) out.factors[slot] = pull;  // for its owner, below
  }
  fields.for_own_slots(team, row, [&](int64_t slot) {
    if (fields.nodes[slot] < 0) return;
    out.factors[slot] = (out.factors[slot] - mean) * attention[slot];
    atomicAdd(out.scores + fields.score_of(row, slot), out.factors[slot] * fields.factor(slot));
  });
}

}  // namespace

void attention_aggregate(const Context& context, Floats features, const int32_t* nodes, const int32_t* relations,
                         const float* scores, const float* factors, const int32_t* own, const float* own_factors,
                         int64_t users, int64_t rows, int64_t k, int64_t num_relations, int64_t dim, bool softmax,
                         float* out, float* attention) {
  const Team team = Team::covering(divide_up(dim, kQuad));
  with_element({features}, [&](auto element) {
    using T = decltype(element);
    const Fields<T> fields{static_cast<T*>(features.data), nodes, relations, factors, own, own_factors, users * rows,
                           rows, k, num_relations, dim, softmax};
    launch(context, team.each(fields.size), aggregate_rows<T>, team, fields, scores, out, attention);
  });
}
KG_EXPORT(attention_aggregate);

void attention_aggregate_backward(const Context& context, const float* grad, Floats features, const int32_t* nodes,
                                  const int32_t* relations, const float* attention, const float* factors,
                                  const int32_t* own, const float* own_factors, int64_t users, int64_t rows, int64_t k,
                                  int64_t num_relations, int64_t dim, bool softmax, int64_t sources, float* grad_features,
                                  float* grad_scores, float* grad_factors, float* grad_own_factors) {
  clear(context, grad_features, sources * dim), clear(context, grad_scores, users * num_relations);
  const Team team = Team::covering(dim);
  with_element({features}, [&](auto element) {
    using T = decltype(element);
    const Fields<T> fields{static_cast<T*>(features.data), nodes, relations, factors, own, own_factors, users * rows,
                           rows, k, num_relations, dim, softmax};
    launch(context, team.each(fields.size), spread_rows<T>, team, fields, grad, attention,
           Gradients{grad_features, grad_scores, grad_factors, grad_own_factors});
  });
}
KG_EXPORT(attention_aggregate_backward);

}  // namespace kgdgl
