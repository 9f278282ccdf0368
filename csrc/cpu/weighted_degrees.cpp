// Nodes' degrees when each user weighs the relations in their own way:
//
//   out[g, m, u] = 1 + sum over the (relation, count) pairs of nodes[g, m] of count * weights[g, relation, u]
//
// weights: [groups, num_relations, users]; nodes: [groups, size], where -1 has no pairs; offsets and
// pairs: CSR rows by node; out: [groups, size, users]. The users of a group ask about the same nodes:
// a batch of trees has one user a group, and a shared field has one group. Threads take runs of nodes
// going forward, and whole groups or runs of their users going back.
#include "cpu/parallel.h"
#include "cpu/simd.h"

namespace kgdgl {
namespace {

// Calls body(relation, count) for each of a node's pairs.
template <class Body>
inline void for_each_relation(const int64_t* offsets, const int32_t* pairs, int32_t node, Body&& body) {
  if (node < 0) return;
  for (int64_t pair = offsets[node]; pair < offsets[node + 1]; ++pair)
    body(pairs[2 * pair], float(pairs[2 * pair + 1]));
}

inline void add_scaled(float* to, float scale, const float* from, int64_t size) {
  if (size == 1) return void(*to += scale * *from);
  for_each_vector(size, [&](int64_t at, int count) {
    store(to + at, load(to + at, count) + scale * load(from + at, count), count);
  });
}

}  // namespace

void weighted_degrees(const Context& context, const float* weights, const int32_t* nodes, const int64_t* offsets,
                      const int32_t* pairs, int64_t groups, int64_t size, int64_t num_relations, int64_t users,
                      float* out) {
  parallel_for(context, groups * size, rows_per_run(users + 8), [&](int64_t begin, int64_t end) {
    std::fill(out + begin * users, out + end * users, 1.f);
    for (int64_t place = begin; place < end; ++place) {
      const float* own = weights + place / size * num_relations * users;
      for_each_relation(offsets, pairs, nodes[place], [&](int64_t relation, float count) {
        add_scaled(out + place * users, count, own + relation * users, users);
      });
    }
  });
}
KG_EXPORT(weighted_degrees);

// grad_weights arrives as zeros.
void weighted_degrees_backward(const Context& context, const float* grad, const int32_t* nodes,
                               const int64_t* offsets, const int32_t* pairs, int64_t groups, int64_t size,
                               int64_t num_relations, int64_t users, float* grad_weights) {
  const int64_t width = 64, runs = (users + width - 1) / width;
  const int64_t grain = rows_per_run(size * (std::min(users, width) + 8));
  parallel_for(context, groups * runs, grain, [&](int64_t begin, int64_t end) {
    for (int64_t job = begin; job < end; ++job) {
      const int64_t group = job / runs, first = job % runs * width;
      float* own = grad_weights + group * num_relations * users + first;
      for (int64_t place = group * size; place < (group + 1) * size; ++place)
        for_each_relation(offsets, pairs, nodes[place], [&](int64_t relation, float count) {
          add_scaled(own + relation * users, count, grad + place * users + first, std::min(width, users - first));
        });
    }
  });
}
KG_EXPORT(weighted_degrees_backward);

}  // namespace kgdgl
