// One level of some trees, and how KGCN and KGNN-LS weigh a node against its children for a user.
//
// own_rows: [size]; rows, relations: [size, k]. A row of -1 adds nothing, and null own_rows are all -1.
// For KGNN-LS, parents [size] and children [size, k] are the nodes themselves, and offsets and pairs hold each
// node's (relation, count) as CSR rows. For KGCN those four are null.
// weight(r) is exp of the user's score for a relation, as a float or as a vector of users.
#pragma once

#include "core/kernel.h"

namespace kgdgl {

struct Degrees {
  const int32_t *parents, *children;
  const int64_t* offsets;
  const int32_t* pairs;
  int64_t k;

  // Calls body(relation, count) for each of a node's pairs.
  template <class Body>
  KG_DEVICE void for_each_relation(int32_t node, Body&& body) const {
    if (node < 0) return;
    for (int64_t pair = offsets[node], end = offsets[node + 1]; pair < end; ++pair)
      body(pairs[2 * pair], float(pairs[2 * pair + 1]));
  }

  // D^-1/2, where D = 1 + the sum of count * weight.
  template <class Weight>
  KG_DEVICE auto scale(int32_t node, Weight&& weight) const {
    auto degree = decltype(weight(0)){} + 1.f;
    for_each_relation(node, [&](int32_t relation, float count) { degree += count * weight(relation); });
    return 1.f / square_root(degree);
  }

  // Calls add(relation, gradient) for a node, given the gradient by the logarithm of its scale.
  template <class Number, class Add>
  KG_DEVICE void pass_back(int32_t node, Number scale, Number by_logarithm, Add&& add) const {
    const Number by_degree = -.5f * by_logarithm * scale * scale;
    for_each_relation(node, [&](int32_t relation, float count) { add(relation, count * by_degree); });
  }

  // How many of a parent's edges each sampled one stands for.
  KG_DEVICE float share(int64_t row) const {
    float edges = 0;
    int drawn = 0;
    for_each_relation(parents[row], [&](int32_t, float count) { edges += count; });
    for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) drawn += children[slot] >= 0;
    return edges / (drawn ? drawn : 1);
  }
};

struct Level {
  const int32_t *own_rows, *rows, *relations;
  Degrees degrees;

  KG_DEVICE bool by_softmax() const { return !degrees.parents; }

  KG_DEVICE int32_t own_row(int64_t row) const { return own_rows ? own_rows[row] : -1; }

  template <class Body>
  KG_DEVICE void for_each_child(int64_t row, Body&& body) const {
    for (int64_t slot = row * degrees.k; slot < (row + 1) * degrees.k; ++slot)
      if (rows[slot] >= 0) body(slot);
  }

  // A node counts scale² times, and a child common * its own scale * its relation's weight.
  template <class Number>
  struct Factors {
    Number scale, common;
  };

  template <class Weight>
  KG_DEVICE auto factors(int64_t row, Weight&& weight) const {
    using Number = decltype(weight(0));
    const Number one = Number{} + 1.f;
    if (!by_softmax()) {
      const Number scale = degrees.scale(degrees.parents[row], weight);
      return Factors<Number>{scale, scale * degrees.share(row)};
    }
    Number total{};
    for_each_child(row, [&](int64_t slot) { total += weight(relations[slot]); });
    return Factors<Number>{one, one / (total > 0 ? total : one)};
  }

  template <class Weight>
  KG_DEVICE auto child_scale(int64_t slot, Weight&& weight) const {
    return by_softmax() ? decltype(weight(0)){} + 1.f : degrees.scale(degrees.children[slot], weight);
  }

  // Calls term(place, row of the table, factor) for the node, at place 0, and for each child after it.
  template <class Weight, class Term>
  KG_DEVICE void for_each_term(int64_t row, Weight&& weight, Term&& term) const {
    const auto own = factors(row, weight);
    if (own_row(row) >= 0) term(0, own_row(row), own.scale * own.scale);
    for_each_child(row, [&](int64_t slot) {
      term(1 + slot - row * degrees.k, rows[slot], own.common * child_scale(slot, weight) * weight(relations[slot]));
    });
  }
};

}  // namespace kgdgl
