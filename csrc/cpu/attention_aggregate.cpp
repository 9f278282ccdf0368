// Sums each row's K neighbours, weighted by the attention that the row's user pays to their relations:
//
//   out[m] = own_factors[m] * features[own[m]] + sum_k attention[m, k] * factors[m, k] * features[nodes[m, k]]
//   attention[m, k] = exp(scores[m / rows, relations[m, k]]), and with `softmax` the weights sum to 1.
//
// features: [sources, dim]; scores: [users, num_relations]; out: [users * rows, dim]; own, own_factors: [users * rows];
// nodes, relations, factors, attention: [users * rows, k]. A node of -1 is padding. Null factors are 1, and a null
// `own` is padding. Threads take runs of rows. The pass back sorts the terms by source, so that it reads and writes each
// source's row once and a sum has one order; threads take runs of sources, and then of users.
#include <cmath>
#include <memory>
#include <numeric>

#include "cpu/pages.h"
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgdgl {
namespace {

constexpr int64_t kCached = 1 << 22;  // values of an array that stays in the cache
constexpr int64_t kAhead = 8;         // terms between fetching a row and using it

struct Fields {
  const float* features;
  const int32_t *nodes, *relations;
  const float* factors;
  const int32_t* own;
  const float* own_factors;
  int64_t k, dim;

  float factor(int64_t slot) const { return factors ? factors[slot] : 1.f; }
  int32_t own_node(int64_t row) const { return own ? own[row] : -1; }
  float own_factor(int64_t row) const { return own_factors ? own_factors[row] : 1.f; }

  // Calls body(place, node, weight) for the row's own node, at place 0, and for its neighbours after it.
  template <class Body>
  KG_HOST_DEVICE void for_each_term(int64_t row, const float* attention, Body&& body) const {
    if (own_node(row) >= 0) body(0, own[row], own_factor(row));
    for (int64_t slot = row * k; slot < (row + 1) * k; ++slot)
      if (nodes[slot] >= 0) body(1 + slot - row * k, nodes[slot], attention[slot] * factor(slot));
  }
};

KG_HOST_DEVICE void fetch(const float* row, int64_t dim) {
  for (int64_t at = 0; at < std::min<int64_t>(dim, 128); at += 16) __builtin_prefetch(row + at);
}

// For rows [begin, end) together, so that the exponentials fill whole vectors.
void attend(const Fields fields, int64_t begin, int64_t end, const float* scores, int64_t rows, int64_t num_relations,
            bool softmax, float* attention) {
  const int64_t k = fields.k;
  for (int64_t row = begin; row < end; ++row) {
    const float* own = scores + row / rows * num_relations;
    float top = -3e38f;
    for (int64_t slot = row * k; slot < (row + 1) * k; ++slot)
      top = std::max(top, attention[slot] = fields.nodes[slot] >= 0 ? own[fields.relations[slot]] : -INFINITY);
    for (int64_t slot = row * k; softmax && slot < (row + 1) * k; ++slot) attention[slot] -= top;
  }
  for_each_vector((end - begin) * k, [&](int64_t at, int count) {
    const Vec logits = load(attention + begin * k + at, count), small = exp_nonpositive(-absolute(logits));
    store(attention + begin * k + at, logits > 0 ? 1 / small : small, count);
  });
  for (int64_t row = begin; softmax && row < end; ++row) {
    float total = 0;
    for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) total += attention[slot] * fields.factor(slot);
    const float scale = total == 0 ? 0.f : 1 / total;
    for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) attention[slot] *= scale;
  }
}

// Calls body(vectors, at, count) over a row: several vectors at a time, so that one look at a slot serves them all.
template <class Body>
KG_HOST_DEVICE void for_each_stretch(int64_t dim, Body&& body) {
  int64_t done = 0;
  for (; done + 8 * kLanes <= dim; done += 8 * kLanes) body(std::integral_constant<int, 8>{}, done, kLanes);
  for (; done + 4 * kLanes <= dim; done += 4 * kLanes) body(std::integral_constant<int, 4>{}, done, kLanes);
  for (; done < dim; done += kLanes) body(std::integral_constant<int, 1>{}, done, int(std::min<int64_t>(kLanes, dim - done)));
}

// The terms of all rows by source, by a counting sort. Source s has those from starts[s] to starts[s + 1].
struct BySource {
  struct Term {
    int32_t row;
    float weight, pull;  // the pull is the product of the row's gradient and the source's features
  };
  std::vector<int64_t> starts;
  std::unique_ptr<Term[]> terms;
  std::unique_ptr<const Term*[]> by_place;  // [rows, 1 + k]; not set for padding

  BySource(const Fields fields, const float* attention, int64_t rows, int64_t sources)
      : starts(sources + 1), by_place(new const Term*[rows * (1 + fields.k)]) {
    int64_t* const ends = starts.data();
    for (int64_t row = 0; row < rows; ++row)
      fields.for_each_term(row, attention, [&](int64_t, int32_t node, float) { ++ends[node]; });
    std::partial_sum(ends, ends + sources + 1, ends);
    terms.reset(new Term[ends[sources]]);
    for (int64_t row = 0; row < rows; ++row)
      fields.for_each_term(row, attention, [&](int64_t place, int32_t node, float weight) {
        by_place[row * (1 + fields.k) + place] = &(terms[--ends[node]] = {int32_t(row), weight, 0.f});
      });
  }

  // Finds the features' gradient for the sources [begin, end), and the pulls of their terms.
  void pass_back(int64_t begin, int64_t end, const float* grad, const float* features, int64_t dim, float* out) const {
    const Term* const last = terms.get() + starts[end];
    for (int64_t source = begin; source < end; ++source)
      for_each_stretch(dim, [&](auto vectors, int64_t at, int count) __attribute__((always_inline)) {
        Vec sums[vectors] = {};
        for (Term *term = terms.get() + starts[source], *past = terms.get() + starts[source + 1]; term < past; ++term) {
          if (last - term > kAhead) fetch(grad + term[kAhead].row * dim + at, vectors * kLanes);
          const Vec weight = splat(term->weight);
          Vec pull{};
          for (int i = 0; i < vectors; ++i) {
            const Vec slope = load(grad + term->row * dim + at + i * kLanes, count);
            sums[i] += weight * slope, pull += slope * load(features + source * dim + at + i * kLanes, count);
          }
          term->pull += sum_of(pull);
        }
        for (int i = 0; i < vectors; ++i) store(out + source * dim + at + i * kLanes, sums[i], count);
      });
  }
};

}  // namespace

void attention_aggregate(const Context& context, Floats features, const int32_t* nodes, const int32_t* relations,
                         const float* scores, const float* factors, const int32_t* own, const float* own_factors,
                         int64_t users, int64_t rows, int64_t k, int64_t num_relations, int64_t dim, bool softmax,
                         float* out, float* attention) {
  const Fields all{features.f32(), nodes, relations, factors, own, own_factors, k, dim};
  if (users * rows * dim > kCached) prefer_huge_pages(out, users * rows * dim);
  parallel_for(context, users * rows, 4 * rows_per_run(k * dim), [=](int64_t begin, int64_t end) {
    const Fields fields = all;
    attend(fields, begin, end, scores, rows, num_relations, softmax, attention);
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t slot = (row + 2) * k; slot < std::min(row + 3, end) * k; ++slot)
        if (nodes[slot] >= 0) fetch(fields.features + nodes[slot] * dim, dim);
      for_each_stretch(dim, [&](auto vectors, int64_t at, int count) __attribute__((always_inline)) {
        Vec sums[vectors] = {};
        fields.for_each_term(row, attention, [&](int64_t, int32_t node, float weight) __attribute__((always_inline)) {
          for (int i = 0; i < vectors; ++i) sums[i] += weight * load(fields.features + node * dim + at + i * kLanes, count);
        });
        for (int i = 0; i < vectors; ++i) store(out + row * dim + at + i * kLanes, sums[i], count);
      });
    }
  });
}
KG_EXPORT(attention_aggregate);

void attention_aggregate_backward(const Context& context, const float* grad, Floats features, const int32_t* nodes,
                                  const int32_t* relations, const float* attention, const float* factors,
                                  const int32_t* own, const float* own_factors, int64_t users, int64_t rows, int64_t k,
                                  int64_t num_relations, int64_t dim, bool softmax, int64_t sources, float* grad_features,
                                  float* grad_scores, float* grad_factors, float* grad_own_factors) {
  const Fields all{features.f32(), nodes, relations, factors, own, own_factors, k, dim};
  const BySource sorted(all, attention, users * rows, sources);
  if (sources * dim > kCached) prefer_huge_pages(grad_features, sources * dim);
  parallel_for(context, sources, rows_per_run(dim), [&](int64_t begin, int64_t end) {
    sorted.pass_back(begin, end, grad, all.features, dim, grad_features);
  });
  parallel_for(context, users, rows_per_run(4 * rows * k + num_relations), [&](int64_t begin, int64_t end) {
    const Fields fields = all;
    std::fill(grad_scores + begin * num_relations, grad_scores + end * num_relations, 0.f);
    for (int64_t row = begin * rows; row < end * rows; ++row) {
      const auto pull = [&](int64_t place, int32_t node) { return node < 0 ? 0.f : sorted.by_place[row * (1 + k) + place]->pull; };
      grad_own_factors[row] = pull(0, fields.own_node(row));
      float mean = 0;
      for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) {
        grad_factors[slot] = pull(1 + slot - row * k, nodes[slot]);
        if (softmax) mean += attention[slot] * fields.factor(slot) * grad_factors[slot];
      }
      float* by_relation = grad_scores + row / rows * num_relations;
      for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) {
        if (nodes[slot] < 0) continue;
        grad_factors[slot] = (grad_factors[slot] - mean) * attention[slot];
        by_relation[relations[slot]] += grad_factors[slot] * fields.factor(slot);
      }
    }
  });
}
KG_EXPORT(attention_aggregate_backward);

}  // namespace kgdgl
