// Which columns of a score matrix hold answers that a query is known to have.
#pragma once

#include "core/kernel.h"

namespace kgdgl {

// The first position in [begin, end) of a sorted array whose value is not below `value`.
KG_HOST_DEVICE int64_t lower_bound(const int32_t* sorted, int64_t begin, int64_t end, int32_t value) {
  int64_t size = end - begin;
  while (size > 1) {
    const int64_t half = size / 2;
    begin += sorted[begin + half - 1] < value ? half : 0;
    size -= half;
  }
  return begin + (size == 1 && sorted[begin] < value);
}

// Query q knows the ids values[starts[q] .. ends[q]), sorted and distinct; null `starts` means none.
// Column c holds ids[c], sorted with repeats allowed; null `ids` means that it holds c.
struct KnownColumns {
  const int64_t* starts;
  const int64_t* ends;
  const int32_t* values;
  const int32_t* ids;
  int64_t columns;

  KG_HOST_DEVICE bool contains(int64_t query, int64_t column) const {
    if (!starts) return false;
    const int32_t id = ids ? ids[column] : int32_t(column);
    const int64_t at = lower_bound(values, starts[query], ends[query], id);
    return at < ends[query] && values[at] == id;
  }

  template <class Visit>
  KG_HOST_DEVICE void for_each_holding(int32_t id, Visit&& visit) const {
    if (!ids) {
      if (id >= 0 && id < columns) visit(int64_t(id));
      return;
    }
    for (int64_t at = lower_bound(ids, 0, columns, id); at < columns && ids[at] == id; ++at) visit(at);
  }

  // Visits each known column once, walking the shorter list. Workers 0 .. stride - 1 may share the walk.
  template <class Visit>
  KG_HOST_DEVICE void for_each(int64_t query, Visit&& visit, int64_t worker = 0, int64_t stride = 1) const {
    if (!starts) return;
    if (ends[query] - starts[query] <= columns) {
      for (int64_t at = starts[query] + worker; at < ends[query]; at += stride) for_each_holding(values[at], visit);
      return;
    }
    for (int64_t column = worker; column < columns; column += stride)
      if (contains(query, column)) visit(column);
  }
};

}  // namespace kgdgl
