// One level of label propagation up each user's trees. A node's children fold into one label and the weight that
// ties the node to it, as resistors fold.
//
// weights: [users, num_relations]; roots: [trees]; parents, ties, labels: [trees, width]; children, relations, marks,
// and the ties and labels below (null at the leaves): [trees, width * k]; degrees: [nodes]. A mark is a child's
// clamped label, or NaN if it is free. An item is a node with its children.
#pragma once

#include <cstring>

namespace kgdgl {

struct Folding {
  static constexpr float kFaintest = 1e-18f;  // below this, the gradient of the quotient overflows

  const float* weights;
  const int32_t *roots, *parents, *children, *relations;
  const float *marks, *degrees, *ties_below, *labels_below;
  int64_t width, k, num_relations;

  // `passed` is the share of the edge's weight that ties the parent to the label.
  struct Child {
    int64_t place;  // in `weights`
    float edge, passed, label;
    bool fixed;
  };

  static KG_DEVICE float masked(float value, bool kept) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits &= -int32_t(kept);
    memcpy(&value, &bits, sizeof bits);
    return value;
  }

  KG_DEVICE float share(int64_t row) const {
    int drawn = 0;
    for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) drawn += children[slot] >= 0;
    return drawn && parents[row] >= 0 ? degrees[parents[row]] / drawn : 0.f;
  }

  KG_DEVICE Child child(int64_t user, int32_t root, int64_t slot, float share) const {
    // Whether a child is clamped cannot be predicted, so nothing at the leaves branches on it.
    const bool present = children[slot] >= 0, fixed = present & (children[slot] != root) & (marks[slot] == marks[slot]);
    const int64_t place = user * num_relations + relations[slot] * present;
    const float edge = weights[place];
    if (!ties_below) return {place, edge, float(fixed), masked(marks[slot], fixed), fixed};
    if (fixed) return {place, edge, 1.f, marks[slot], true};
    const float below = present ? ties_below[slot] : 0.f;
    return {place, edge, below > 0 ? below / (edge * share + below) : 0.f, labels_below[slot], false};
  }
};

void folded_labels(const Context& context, const float* weights, const int32_t* roots, const int32_t* parents,
                   const int32_t* children, const int32_t* relations, const float* marks, const float* degrees,
                   const float* ties_below, const float* labels_below, int64_t users, int64_t trees, int64_t width,
                   int64_t k, int64_t num_relations, float* ties, float* labels) {
  const Folding folding{weights, roots,      parents,      children, relations, marks,
                        degrees, ties_below, labels_below, width,    k,         num_relations};
  for_each_item(context, users, trees / users * width, k, KG_BODY(int64_t user, int64_t row) {
    const float share = folding.share(row);
    const int32_t root = roots[row / width];
    float total = 0, pull = 0;
    for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) {
      const Folding::Child child = folding.child(user, root, slot, share);
      total += child.edge * child.passed, pull += child.edge * child.passed * child.label;
    }
    ties[row] = total * share;
    labels[row] = total * share > Folding::kFaintest ? pull / total : .5f;
  });
}
KG_EXPORT(folded_labels);

void folded_labels_backward(const Context& context, const float* weights, const int32_t* roots, const int32_t* parents,
                            const int32_t* children, const int32_t* relations, const float* marks, const float* degrees,
                            const float* ties_below, const float* labels_below, int64_t users, int64_t trees,
                            int64_t width, int64_t k, int64_t num_relations, const float* ties, const float* labels,
                            const float* by_ties, const float* by_labels, float* by_weights, float* by_marks,
                            float* by_ties_below, float* by_labels_below) {
  const Folding folding{weights, roots,      parents,      children, relations, marks,
                        degrees, ties_below, labels_below, width,    k,         num_relations};
  clear(context, by_weights, by_weights ? users * num_relations : 0);
  for_each_item(context, users, trees / users * width, k, KG_BODY(int64_t user, int64_t row) {
    const float share = folding.share(row), label = labels[row], by_total = by_ties ? share * by_ties[row] : 0.f;
    const float by_pull = by_labels && ties[row] > Folding::kFaintest ? share * by_labels[row] / ties[row] : 0.f;
    const int32_t root = roots[row / width];
    for (int64_t slot = row * k; slot < (row + 1) * k; ++slot) {
      const Folding::Child child = folding.child(user, root, slot, share);
      const float by_tie = by_total + by_pull * (child.label - label), by_label = by_pull * child.edge * child.passed;
      if (by_weights) add_to(by_weights + child.place, by_tie * child.passed * child.passed);
      if (by_marks) by_marks[slot] = child.fixed ? by_label : 0.f;
      if (by_labels_below) by_labels_below[slot] = child.fixed ? 0.f : by_label;
      if (!by_ties_below) continue;
      const float rise = child.fixed || child.passed == 0 ? 0.f : child.edge / (child.edge * share + ties_below[slot]);
      by_ties_below[slot] = by_tie * rise * rise * share;
    }
  });
}
KG_EXPORT(folded_labels_backward);

}  // namespace kgdgl
