// What one query of the path model computes once and keeps.
#pragma once

#include <vector>

#include "cpu/path_rows.h"

namespace kgdgl {

template <class T>
T* at_least(std::vector<T>& values, int64_t size) {
  if (int64_t(values.size()) < size) values.resize(size);
  return values.data();
}

// A row for each relation, made when it is first asked for.
class RelationRows {
 public:
  std::vector<int32_t> used;

  void reset(int64_t relations) {
    for (int32_t relation : used) ready_[relation] = 0;
    used.clear(), at_least(rows_, relations), at_least(ready_, relations);
  }

  template <class Make>
  KG_HOST_DEVICE Row& at(int32_t relation, Make&& make) {
    if (__builtin_expect(!ready_[relation], 0)) fill(relation, make);
    return rows_[relation];
  }

  const Row& operator[](int32_t relation) const { return rows_[relation]; }

 private:
  template <class Make>
  __attribute__((noinline)) void fill(int32_t relation, Make make) {
    used.push_back(relation), ready_[relation] = 1, put(rows_[relation], make());
  }

  std::vector<Row> rows_;
  std::vector<int16_t> ready_;
};

// The score of a candidate that no path reaches depends only on its counts, which in a large graph are mostly alike.
class UnreachedScores {
 public:
  // A node's counts in one word, or 0 where they do not fit.
  KG_HOST_DEVICE static uint64_t key(const Adjacency& graph, int32_t node) {
    const int32_t begin = graph.run_offsets[node], end = graph.run_offsets[node + 1];
    if (end - begin > 3 || graph.row(node).degree >= 1 << 7 || graph.num_relations > 1 << 14) return 0;
    uint64_t key = 1;
    for (int32_t run = begin; run < end; ++run) key = key << 21 | graph.run_relation(run) << 7 | graph.run(run).degree;
    return key;
  }

  void clear() { entries_.fill({}); }

  KG_HOST_DEVICE bool find(uint64_t key, float& score) const {
    if (!key || entries_[place(key)].key != key) return false;
    score = entries_[place(key)].score;
    return true;
  }

  KG_HOST_DEVICE void keep(uint64_t key, float score) {
    if (key) entries_[place(key)] = {key, score};
  }

 private:
  struct Entry {
    uint64_t key;
    float score;
  };

  KG_HOST_DEVICE static uint64_t place(uint64_t key) { return key * 0x9e3779b97f4a7c15ull >> 54; }

  std::array<Entry, 1024> entries_;
};

}  // namespace kgdgl
