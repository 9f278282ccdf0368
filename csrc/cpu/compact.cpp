// Numbers a block's nodes: the targets as they stand, then other sources in order of first appearance.
//
// targets: [num_targets]; sources, local: [size]; nodes: [num_targets + size], of which the first
// count[0] are written; table: [slots], a power of two.
// The table holds local numbers. It is indexed by id where it has a slot for every node; otherwise it
// is a hash table whose keys are looked up in `nodes`. Its size follows the block's, not the graph's.
// One thread does the work, since the numbering depends on the order.
#include <algorithm>

#include "core/kernel.h"

namespace kgdgl {
namespace {

constexpr int64_t kAhead = 24;

struct Direct {
  int32_t* table;

  int32_t* home(int64_t id) const { return table + id; }
  int32_t* find(int64_t id) const { return home(id); }
};

struct Hashed {
  int32_t* table;
  const int64_t* nodes;
  uint64_t slots;

  int32_t* home(int64_t id) const { return table + ((uint32_t(id) * 0x9e3779b9u * slots) >> 32); }
  int32_t* find(int64_t id) const {
    int32_t* slot = home(id);
    while (*slot >= 0 && nodes[*slot] != id) slot = table + ((slot - table + 1) & (slots - 1));
    return slot;
  }
};

template <class Table>
int32_t number(Table table, const int64_t* targets, int64_t num_targets, const int32_t* sources, int64_t size,
               int64_t* nodes, int32_t* local) {
  int32_t count = 0;
  for (; count < num_targets; ++count) {
    int32_t* slot = table.find(nodes[count] = targets[count]);
    if (*slot < 0) *slot = count;
  }
  for (int64_t i = 0; i < size; ++i) {
    __builtin_prefetch(table.home(sources[std::min(i + kAhead, size - 1)]));
    int32_t* slot = table.find(sources[i]);
    // Whether a node is new cannot be predicted, so nothing branches on it: -1 is the largest unsigned.
    const int32_t found = std::min<uint32_t>(*slot, count);
    nodes[count] = sources[i];
    local[i] = *slot = found;
    count += found == count;
  }
  return count;
}

}  // namespace

void compact(const Context&, const int64_t* targets, int64_t num_targets, const int32_t* sources, int64_t size,
             int64_t num_nodes, int32_t* table, int64_t slots, int64_t* nodes, int32_t* local, int64_t* count) {
  std::fill_n(table, std::min(slots, num_nodes), -1);
  *count = num_nodes <= slots
               ? number(Direct{table}, targets, num_targets, sources, size, nodes, local)
               : number(Hashed{table, nodes, uint64_t(slots)}, targets, num_targets, sources, size, nodes, local);
}
KG_EXPORT(compact);

}  // namespace kgdgl
