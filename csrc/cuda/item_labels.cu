// The labels that propagation clamps. The layout is that of cpu/item_labels.cpp. A thread takes one node.
#include "core/known.h"
#include "cuda/lanes.h"

namespace kgdgl {

void item_labels(const Context& context, const int32_t* nodes, const int64_t* users, const int64_t* offsets,
                 const int32_t* items, int64_t limit, int64_t size, int64_t width, float* out) {
  const KnownColumns known{offsets, offsets + 1, items, nodes, size * width};
  for_each_item(context, size, width, 1, KG_BODY(int64_t row, int64_t cell) {
    out[cell] = nodes[cell] < limit ? float(known.contains(users[row], cell)) : NAN;
  });
}
KG_EXPORT(item_labels);

}  // namespace kgdgl
