// The labels that propagation clamps: 1 for an item that the user has, 0 for another, NaN for a node that is no item.
//
// nodes, out: [size, width]; users: [size]; offsets, items: each user's sorted items below `limit`. Threads take runs
// of users. Where that is less work than searching, they write a user's labels in a table of all items first.
#include <cmath>

#include "core/known.h"
#include "cpu/parallel.h"

namespace kgdgl {

void item_labels(const Context& context, const int32_t* nodes, const int64_t* users, const int64_t* offsets,
                 const int32_t* items, int64_t limit, int64_t size, int64_t width, float* out) {
  const int64_t run = rows_per_run(width);
  parallel_for(context, size, run, [=](int64_t begin, int64_t end) {
    // Node v's place is 1 + min(v, limit). It holds the last of the run's users who has it.
    std::vector<int32_t> holders(limit <= 16 * (end - begin) * width ? limit + 2 : 0, -1);
    const float labels[] = {0, 1, NAN};
    for (int64_t row = begin; row < end; ++row) {
      const int32_t* asked = nodes + row * width;
      const int64_t first = offsets[users[row]], last = offsets[users[row] + 1];
      const auto write = [&](auto has) {
        for (int64_t at = 0; at < width; ++at) out[row * width + at] = labels[has(at) + 2 * (asked[at] >= limit)];
      };
      if (holders.empty() || last - first > 32 * width) {
        const KnownColumns known{offsets, offsets + 1, items, asked, width};
        write([&](int64_t at) { return asked[at] < limit && known.contains(users[row], at); });
        continue;
      }
      const int32_t own = int32_t(row - begin);
      for (int64_t at = first; at < last; ++at) holders[1 + items[at]] = own;
      write([&](int64_t at) { return holders[1 + std::min<int64_t>(asked[at], limit)] == own; });
    }
  });
}
KG_EXPORT(item_labels);

}  // namespace kgdgl
