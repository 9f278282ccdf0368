// Each user's weighted softmax losses: every target stands alone against the negatives that the user does not have.
//
// logits, by_logits: [size, columns]; corrections, and the sorted ids of the columns: [columns]; scores, weights,
// by_scores: [size, targets]; users, losses: [size]; offsets, items: each user's sorted items. A row is a user's.
// Unless they are null, an item whose `launches` is after the first of a row's `periods` [size, targets] is no rival.
// The pass forward also finds the gradients of each loss, which the pass back has only to scale.
#pragma once

#include "core/known.h"

namespace kgdgl {

void target_losses(const Context& context, const float* logits, const float* scores, const float* weights,
                   const float* corrections, const int32_t* ids, const int64_t* users, const int64_t* offsets,
                   const int32_t* items, const int32_t* launches, const int32_t* periods, int64_t size, int64_t columns,
                   int64_t targets, float* losses, float* by_logits, float* by_scores) {
  const KnownColumns known{offsets, offsets + 1, items, ids, columns};
  for_each_row(context, size, 8 * columns, KG_BODY(Lanes lanes, int64_t row) {
    constexpr float kFloor = -50;  // a rival that every user has, even one who knows all the columns
    float* own = by_logits + row * columns;
    lanes.for_columns(columns, [&](Column at) { at.set(own, at.of(logits + row * columns) + at.of(corrections)); });
    lanes.meet();
    known.for_each(users[row], [&](int64_t column) { own[column] = -INFINITY; }, lanes.first, lanes.stride);
    for (int64_t column = lanes.first; launches && column < columns; column += lanes.stride)
      if (launches[ids[column]] > periods[row * targets]) own[column] = -INFINITY;
    lanes.meet();
    Real tops = splat(kFloor), totals{};
    lanes.for_columns(columns, [&](Column at) { tops = maximum(tops, at.of(own, kFloor)); });
    const float top = lanes.largest(tops);
    lanes.for_columns(columns, [&](Column at) {
      const Real share = exp_nonpositive(at.of(own, -INFINITY) - top);
      at.set(own, share), totals += share;
    });
    const float total = lanes.sum(totals) + expf(kFloor - top), rivals = top + logf(total);
    float loss = 0, pull = 0;
    for (int64_t slot = row * targets + lanes.first; slot < (row + 1) * targets; slot += lanes.stride) {
      const float gap = rivals - scores[slot], small = expf(-fabsf(gap));
      const float slope = weights[slot] * (gap > 0 ? 1 : small) / (1 + small);
      loss += weights[slot] * ((gap > 0 ? gap : 0) + log1pf(small)), pull += slope, by_scores[slot] = -slope;
    }
    loss = lanes.sum(loss), pull = lanes.sum(pull) / total;
    lanes.for_columns(columns, [&](Column at) { at.set(own, pull * at.of(own)); });
    if (lanes.first == 0) losses[row] = loss;
  });
}
KG_EXPORT(target_losses);

void target_losses_backward(const Context& context, const float*, const float*, const float*, const float*,
                            const int32_t*, const int64_t*, const int64_t*, const int32_t*, const int32_t*,
                            const int32_t*, int64_t size, int64_t columns, int64_t targets, const float*,
                            const float* logit_slopes, const float* score_slopes, const float* by_losses,
                            float* by_logits, float* by_scores) {
  for_each_row(context, size, columns, KG_BODY(Lanes lanes, int64_t row) {
    const auto scale = [&](const float* from, float* to, int64_t width) {
      lanes.for_columns(to ? width : 0, [&](Column at) { at.set(to + row * width, by_losses[row] * at.of(from + row * width)); });
    };
    scale(logit_slopes, by_logits, columns), scale(score_slopes, by_scores, targets);
  });
}
KG_EXPORT(target_losses_backward);

}  // namespace kgdgl
