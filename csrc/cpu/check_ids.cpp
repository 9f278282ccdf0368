// Throws unless every id is in [0, limit). Python then finds the words for it.
//
// ids: [size]. One thread reads them.
#include <algorithm>

#include "core/ids.h"

namespace kgdgl {

void check_ids(const Context&, Ids ids, int64_t size, int64_t limit) {
  const auto check = [=](const auto* values) {
    uint64_t largest = 0;  // a negative id is a huge one
    for (int64_t i = 0; i < size; ++i) largest = std::max(largest, uint64_t(values[i]));
    if (size && largest >= uint64_t(limit)) throw std::out_of_range("an id is out of range");
  };
  with_id_type(check, ids);
}
KG_EXPORT(check_ids);

}  // namespace kgdgl
