// A linear layer on a level of trees that all users share, on one number for each source and user:
//
//   out[m, u] = the sum of factor * values[row, u] over the terms that level.h gives node m for user u
//
// values: [sources, users]; weights: [num_relations, users]; out: [size, users]. Lanes run along the users.
#pragma once

#include "both/level.h"

namespace kgdgl {

void shared_attention(const Context& context, const float* values, const float* weights, const int32_t* own_rows,
                      const int32_t* rows, const int32_t* relations, const int32_t* parents, const int32_t* children,
                      const int64_t* offsets, const int32_t* pairs, int64_t size, int64_t k, int64_t users, int64_t,
                      int64_t, float* out) {
  const Level level{own_rows, rows, relations, {parents, children, offsets, pairs, k}};
  for_each_row(context, size, k * users, KG_BODY(Lanes lanes, int64_t row) {
    lanes.for_columns(users, [&](Column column) {
      Real sum{};
      level.for_each_term(
          row, [&](int32_t relation) { return column.of(weights + relation * users); },
          [&](int64_t, int32_t source, Real factor) { sum += factor * column.of(values + source * users); });
      column.set(out + row * users, sum);
    });
  });
}
KG_EXPORT(shared_attention);

void shared_attention_backward(const Context& context, const float* values, const float* weights,
                               const int32_t* own_rows, const int32_t* rows, const int32_t* relations,
                               const int32_t* parents, const int32_t* children, const int64_t* offsets,
                               const int32_t* pairs, int64_t size, int64_t k, int64_t users, int64_t sources,
                               int64_t num_relations, const float* out, const float* by_out, float* by_values,
                               float* by_weights) {
  const Level level{own_rows, rows, relations, {parents, children, offsets, pairs, k}};
  clear(context, by_values, by_values ? sources * users : 0);
  clear(context, by_weights, by_weights ? num_relations * users : 0);
  for_each_cell(context, size, users, KG_BODY(int64_t row, Column column) {
    const auto weight = [&](int32_t relation) { return column.of(weights + relation * users); };
    const auto to_weight = [&](int32_t relation, Real slope) {
      if (by_weights) column.add(by_weights + relation * users, slope);
    };
    const auto to_value = [&](int32_t source, Real slope) {
      if (by_values) column.add(by_values + source * users, slope);
    };
    const auto own = level.factors(row, weight);
    const Real slope = column.of(by_out + row * users), whole = column.of(out + row * users);
    Real alone{};
    if (const int32_t source = level.own_row(row); source >= 0) {
      alone = own.scale * own.scale * column.of(values + source * users);
      to_value(source, slope * own.scale * own.scale);
    }
    const Real mean = level.by_softmax() ? whole - alone : Real{};
    level.for_each_child(row, [&](int64_t slot) {
      const Real scale = level.child_scale(slot, weight), value = column.of(values + level.rows[slot] * users);
      const Real by_product = slope * own.common * scale, by_value = by_product * weight(level.relations[slot]);
      to_value(level.rows[slot], by_value);
      to_weight(level.relations[slot], by_product * (value - mean));
      if (!level.by_softmax()) level.degrees.pass_back(level.degrees.children[slot], scale, by_value * value, to_weight);
    });
    if (!level.by_softmax()) level.degrees.pass_back(level.degrees.parents[row], own.scale, slope * (whole + alone), to_weight);
  });
}
KG_EXPORT(shared_attention_backward);

}  // namespace kgdgl
