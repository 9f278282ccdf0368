// Numbers a block's nodes: the targets as they stand, then the other sources by id.
//
// The layout and the result are those of cpu/compact.cpp, and the nodes are always filled up with -1.
// The ids are sorted, targets first among equals. A running sum numbers the first of each id, and then each source
// looks that one up. sorting, summing: scratch for those two; lists: [2 (num_targets + size)].
#include "core/ids.h"
#include "cuda/running_sum.h"

namespace kgdgl {
namespace {

struct Block {
  const int64_t* targets;
  const int32_t* sources;
  int64_t num_targets, total;
  int32_t *sorted, *numbers;  // the second holds positions, until the running sum replaces those of new nodes
  int64_t *nodes, *count;

  __device__ int32_t id(int64_t position) const {
    return position < num_targets ? int32_t(targets[position]) : sources[position - num_targets];
  }

  // The sort's key, and its result.
  __device__ int64_t operator()(int32_t position) const { return int64_t(id(position)) + 1; }

  __device__ void operator()(int32_t place, int32_t position) const {
    sorted[place] = id(position), numbers[place] = position;
    nodes[position] = position < num_targets ? id(position) : -1;
  }

  // Whether a place of the sorted ids adds a node. One more place follows them, to take the count.
  __device__ int64_t value(int64_t place) const {
    return place < total && numbers[place] >= num_targets && sorted[place] != (place ? sorted[place - 1] : -1);
  }

  __device__ void emit(int64_t place, int64_t before) const {
    if (place == total) *count = num_targets + before;
    if (value(place)) nodes[num_targets + before] = sorted[place], numbers[place] = int32_t(num_targets + before);
  }
};

__global__ void look_up(Block block, Ids local) {
  const int64_t source = thread_number();
  if (source >= block.total - block.num_targets) return;
  const int32_t id = block.sources[source];
  int64_t first = 0;
  for (int64_t left = block.total; left > 1; left -= left / 2) first += block.sorted[first + left / 2 - 1] < id ? left / 2 : 0;
  local.set(source, id < 0 ? -1 : block.numbers[first]);
}

}  // namespace

void compact(const Context& context, const int64_t* targets, int64_t num_targets, const int32_t* sources, int64_t size,
             int64_t num_nodes, bool, int32_t* sorting, int64_t* summing, int32_t* lists, int64_t* nodes, Ids local,
             int64_t* count) {
  const int64_t total = num_targets + size;
  const Block block{targets, sources, num_targets, total, lists, lists + total, nodes, count};
  radix_sort(context, block, total, num_nodes + 1, sorting, block);
  running_sum(context, block, total + 1, summing);
  launch(context, thread_each(size), look_up, block, local);
}
KG_EXPORT(compact);

}  // namespace kgdgl
