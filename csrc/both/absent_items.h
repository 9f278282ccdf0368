// Items drawn evenly from those that each user lacks, or -1 if they lack none. No draw is rejected.
//
// users: [size]; offsets, items: each user's sorted items below `limit`; out: [size, count]. An item is one draw.
#pragma once

#include "core/random.h"

namespace kgdgl {

void absent_items(const Context& context, const int64_t* users, const int64_t* offsets, const int32_t* items,
                  int64_t limit, int64_t count, int64_t seed, int64_t size, int32_t* out) {
  for_each_item(context, size, count, 16, KG_BODY(int64_t row, int64_t cell) {
    const int64_t begin = offsets[users[row]], length = offsets[users[row] + 1] - begin;
    const int32_t rank = random_below(stream_at(seed, row), cell - row * count, limit - length);
    // The user lacks items[begin + i] - i items below their i-th, which rises with i.
    int64_t passed = 0;
    for (int64_t left = length; left > 0; left /= 2)
      passed += items[begin + passed + left / 2] - (passed + left / 2) <= rank ? (left + 1) / 2 : 0;
    out[cell] = length < limit ? rank + passed : -1;
  });
}
KG_EXPORT(absent_items);

}  // namespace kgdgl
