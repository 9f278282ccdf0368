// Numbers a block's nodes: the targets as they stand, then the other sources by id.
//
// targets: [num_targets]; sources, local: [size]; nodes: [num_targets + size], of which the first count[0] are ids,
// and with `filled` the rest -1. A source of -1 is no node, and its number is -1. Only the CUDA twin needs scratch.
// Threads mark the ids in a bitmap each, list the merged bits in chunks, and look up each source's number.
// Where the graph is so large that a bitmap would cost more than the block, the ids are first squeezed together.
#include <cstring>
#include <memory>
#include <numeric>

#include "core/ids.h"
#include "cpu/pages.h"
#include "cpu/parallel.h"

namespace kgdgl {
namespace {

constexpr int64_t kGrain = 4096;  // ids
constexpr int64_t kChunk = 64;    // words

template <class T>
std::unique_ptr<T[]> unfilled(int64_t size) {
  return std::unique_ptr<T[]>(new T[size]);
}

// Ids below `bound`. A target may recur, and its first place is then its number.
struct Block {
  const int64_t* targets;
  int64_t num_targets;
  const int32_t* sources;
  int64_t size, bound;
};

// The ids that a block has, and how many come before each word of them.
struct Bitmap {
  int64_t words;
  std::unique_ptr<uint64_t[]> bits;
  std::unique_ptr<int32_t[]> before;

  Bitmap(const Context& context, const Block block) : words(block.bound / 64 + 1), before(unfilled<int32_t>(words + 1)) {
    const int64_t parts = std::clamp<int64_t>(block.size / std::max(words, kGrain), 1, context.threads), stride = words + 16;
    bits = unfilled<uint64_t>(parts * stride);
    parallel_for(context, parts, 1, [&](int64_t part, int64_t) {
      uint64_t* own = bits.get() + part * stride;
      const auto mark = [=](const auto* ids, int64_t size) {
        for (int64_t i = size * part / parts, end = size * (part + 1) / parts; i < end; ++i)
          own[uint32_t(ids[i]) / 64] |= uint64_t(1) << uint32_t(ids[i]) % 64;
      };
      std::fill_n(own, words, 0);
      mark(block.targets, block.num_targets), mark(block.sources, block.size);
    });
    uint64_t* all = bits.get();
    for (int64_t part = 1, size = words; part < parts; ++part)
      for (int64_t word = 0; word < size; ++word) all[word] |= all[part * stride + word];
    int32_t count = 0;
    for (int64_t word = 0; word < words; ++word) before[word] = std::exchange(count, count + __builtin_popcountll(all[word]));
    before[words] = count;
  }

  // Lists the ids of words [first, last), four at a time to spare a branch, so with up to four more values.
  void list(int64_t first, int64_t last, int32_t* ids) const {
    for (int64_t word = first; word < last; ++word) {
      int32_t* to = ids + (before[word] - before[first]);
      uint64_t left = bits[word];
      do {
        for (int i = 0; i < 4; ++i, left &= left - 1) *to++ = int32_t(64 * word) + __builtin_ctzll(left | uint64_t(1) << 63);
      } while (left);
    }
  }
};

// Returns the count. An id's number is kept in slot(id), one of `slots`.
template <class Slot, class Id>
int64_t number(const Context& context, const Block block, const Bitmap& bitmap, int64_t slots, Slot slot, int64_t* nodes,
               Id* local) {
  const auto table = unfilled<int32_t>(slots);
  int32_t* numbers = table.get();
  std::fill_n(numbers, slots, -1);
  const int64_t chunks = (bitmap.words + kChunk - 1) / kChunk;
  const auto before = [&](int64_t chunk) { return bitmap.before[std::min(chunk * kChunk, bitmap.words)]; };
  std::vector<int32_t> firsts(chunks + 1);  // of each chunk's new nodes
  for (int64_t i = block.num_targets - 1; i >= 0; --i) {
    const int32_t id = int32_t(nodes[i] = block.targets[i]);
    firsts[uint32_t(id) / (64 * kChunk) + 1] -= std::exchange(numbers[slot(id)], int32_t(i)) < 0;
  }
  firsts[0] = int32_t(block.num_targets);
  for (int64_t chunk = 0; chunk < chunks; ++chunk) firsts[chunk + 1] += firsts[chunk] + before(chunk + 1) - before(chunk);

  parallel_for(context, chunks, 1 + chunks * kGrain / 2 / (bitmap.words + before(chunks)), [&](int64_t begin, int64_t end) {
    int32_t ids[64 * kChunk + 4];
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      bitmap.list(chunk * kChunk, std::min((chunk + 1) * kChunk, bitmap.words), ids);
      // Whether a node is a target cannot be predicted, so nothing branches on it: -1 is the largest unsigned.
      for (int32_t i = 0, next = firsts[chunk], last = firsts[chunk + 1], rank = before(chunk); next < last; ++i) {
        int32_t& found = numbers[slot.of(ids[i], rank + i)];
        nodes[next] = ids[i];
        next += (found = std::min<uint32_t>(found, next)) == next;
      }
    }
  });
  parallel_for(context, block.size, kGrain, [&](int64_t begin, int64_t end) {
    const Slot own = slot;
    const int32_t *sources = block.sources, *found = numbers;
    for (int64_t i = begin; i < end; ++i) local[i] = found[own(sources[i])];
  });
  return firsts[chunks];
}

// A slot for each id of the graph, or only for each of the block.
struct ById {
  int32_t operator()(int32_t id) const { return id; }
  int32_t of(int32_t id, int32_t) const { return id; }
};

struct ByRank {
  const uint64_t* bits;
  const int32_t* before;

  int32_t operator()(uint32_t id) const {
    return before[id / 64] + __builtin_popcountll(bits[id / 64] & ((uint64_t(1) << id % 64) - 1));
  }
  int32_t of(int32_t, int32_t rank) const { return rank; }
};

template <class Id>
int64_t compact_dense(const Context& context, const Block block, int64_t* nodes, Id* local) {
  const Bitmap bitmap(context, block);
  const int64_t distinct = bitmap.before[bitmap.words];
  if (block.bound <= 4 * distinct) return number(context, block, bitmap, block.bound, ById{}, nodes, local);
  return number(context, block, bitmap, distinct, ByRank{bitmap.bits.get(), bitmap.before.get()}, nodes, local);
}

template <class Id>
int64_t compact_any(const Context& context, const Block block, int64_t* nodes, Id* local) {
  const int64_t size = block.num_targets + block.size;
  if (block.bound / 64 <= 4 * size + 1024) return compact_dense(context, block, nodes, local);
  // The words that have an id are numbered in order, by this very function, and the others left out.
  const auto words = unfilled<int32_t>(size), ranks = unfilled<int32_t>(size);
  const auto used = unfilled<int64_t>(size), targets = unfilled<int64_t>(block.num_targets);
  std::transform(block.targets, block.targets + block.num_targets, words.get(), [](int64_t id) { return id >> 6; });
  std::transform(block.sources, block.sources + block.size, words.get() + block.num_targets, [](int32_t id) { return id >> 6; });
  const int64_t bound = 64 * compact_any(context, {nullptr, 0, words.get(), size, block.bound / 64 + 1}, used.get(), ranks.get());
  int32_t* sources = ranks.get() + block.num_targets;
  for (int64_t i = 0; i < block.num_targets; ++i) targets[i] = 64 * ranks[i] + (block.targets[i] & 63);
  for (int64_t i = 0; i < block.size; ++i) sources[i] = 64 * sources[i] + (block.sources[i] & 63);
  const int64_t count = compact_dense(context, {targets.get(), block.num_targets, sources, block.size, bound}, nodes, local);
  for (int64_t i = 0; i < count; ++i) nodes[i] = 64 * used[nodes[i] >> 6] + (nodes[i] & 63);
  return count;
}

// Another id stands in for each -1, which adds no node.
template <class Id>
int64_t compact_padded(const Context& context, Block block, int64_t* nodes, Id* local) {
  const int32_t* given = block.sources;
  int32_t signs = 0, largest = block.num_targets ? int32_t(block.targets[0]) : -1;
  for (int64_t i = 0; i < block.size; ++i) signs |= given[i], largest = std::max(largest, given[i]);
  if (signs >= 0) return compact_any(context, block, nodes, local);
  if (largest < 0) return std::fill_n(local, block.size, -1), 0;
  const auto sources = unfilled<int32_t>(block.size);
  std::replace_copy(given, given + block.size, sources.get(), -1, largest);
  block.sources = sources.get();
  const int64_t count = compact_any(context, block, nodes, local);
  for (int64_t i = 0; i < block.size; ++i) local[i] |= given[i] >> 31;
  return count;
}

}  // namespace

void compact(const Context& context, const int64_t* targets, int64_t num_targets, const int32_t* sources, int64_t size,
             int64_t num_nodes, bool filled, int32_t*, int64_t*, int32_t*, int64_t* nodes, Ids local_ids,
             int64_t* count) {
  const auto number_all = [&](auto* local) {
    prefer_huge_pages(local, size);
    *count = compact_padded(context, {targets, num_targets, sources, size, num_nodes}, nodes, local);
  };
  with_id_type(number_all, local_ids);
  if (filled) std::fill(nodes + *count, nodes + num_targets + size, -1);
}
KG_EXPORT(compact);

}  // namespace kgdgl
