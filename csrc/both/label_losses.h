// The cross-entropy between propagated labels and true ones. A margin keeps the logarithm of 0 or 1 finite.
//
// found, truth, losses: [size]. An item is a label.
#pragma once

namespace kgdgl {

void label_losses(const Context& context, const float* found, const float* truth, double margin, int64_t size,
                  float* losses) {
  const float low = float(margin);
  for_each_item(context, size, 1, 8, KG_BODY(int64_t, int64_t at) {
    const float label = low + (1 - 2 * low) * found[at];
    losses[at] = -truth[at] * logf(label) - (1 - truth[at]) * logf(1 - label);
  });
}
KG_EXPORT(label_losses);

void label_losses_backward(const Context& context, const float* found, const float* truth, double margin, int64_t size,
                           const float*, const float* by_losses, float* by_found, float* by_truth) {
  const float low = float(margin);
  for_each_item(context, size, 1, 8, KG_BODY(int64_t, int64_t at) {
    const float label = low + (1 - 2 * low) * found[at];
    if (by_found) by_found[at] = by_losses[at] * (1 - 2 * low) * (label - truth[at]) / (label * (1 - label));
    if (by_truth) by_truth[at] = by_losses[at] * logf(1 / label - 1);
  });
}
KG_EXPORT(label_losses_backward);

}  // namespace kgdgl
