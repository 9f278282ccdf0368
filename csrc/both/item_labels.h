// The labels that propagation clamps: 1 for an item that the user has, 0 for another, NaN for a node that is no item.
//
// nodes, out: [size, width]; users: [size]; offsets, items: each user's sorted items below `limit`. A row is a user's.
#pragma once

namespace kgdgl {

void item_labels(const Context& context, const int32_t* nodes, const int64_t* users, const int64_t* offsets,
                 const int32_t* items, int64_t limit, int64_t size, int64_t width, float* out) {
  for_each_row(context, size, 64 * width, KG_BODY(Lanes lanes, int64_t row) {
    const int32_t* own = items + offsets[users[row]];
    const int32_t length = int32_t(offsets[users[row] + 1] - offsets[users[row]]);
    // Several binary searches take each step together, so that none waits for its own last one.
    constexpr int kTogether = 8;
    for (int64_t first = row * width + lanes.first * kTogether, end = (row + 1) * width; first < end;
         first += lanes.stride * kTogether) {
      int32_t wanted[kTogether], places[kTogether] = {};
      for (int i = 0; i < kTogether; ++i) wanted[i] = nodes[first + i < end ? first + i : first];
      for (int32_t left = length; left > 1; left -= left / 2)
        for (int i = 0; i < kTogether; ++i) places[i] += own[places[i] + left / 2] <= wanted[i] ? left / 2 : 0;
      for (int i = 0; i < kTogether; ++i)
        if (first + i < end) out[first + i] = wanted[i] < limit ? float(length > 0 && own[places[i]] == wanted[i]) : NAN;
    }
  });
}
KG_EXPORT(item_labels);

}  // namespace kgdgl
