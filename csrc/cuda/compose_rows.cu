// Each target's sums of weight · φ(nodes[source], relations[relation]), and the gradients of its nodes and relations.
//
// The layouts are those of cpu/compose_rows.cpp and cpu/compose_gradients.cpp. Each result is a pass of
// message_runs.h, in its own order. For the loops, a thread takes a quad of one target going forward, and of a run
// of targets going back; the runs' shares of the loop's relation are then added in order.
#include "cuda/message_runs.h"
#include "cuda/team.h"

namespace kgdgl {
namespace {

template <class T>
struct Loops {
  const T *targets, *relation;
  int64_t count, width;

  __device__ Packed<T> quad(const T* matrix, int64_t row, int64_t column) const {
    return load_quad(matrix + row * width + column, width - column);
  }
};

template <class Op, class T>
__global__ void compose_loops(Loops<T> loops, T* out) {
  const int64_t width = loops.width, quads = divide_up(width, kQuad);
  const int64_t target = thread_number() / quads, column = thread_number() % quads * kQuad;
  if (target >= loops.count) return;
  const Operands<Op, T> loop{loops.quad(loops.targets, target, column), loops.quad(loops.relation, 0, column)};
  store_quad(out + row_of_loop(target) * width + column, width - column, loop.unpacked());
}

template <class Op, class T>
__global__ void spread_loops(Loops<T> loops, const T* grad, int64_t length, T* node_grads, float* shares) {
  const int64_t width = loops.width, quads = divide_up(width, kQuad);
  const int64_t number = thread_number() / quads, column = thread_number() % quads * kQuad;
  if (number * length >= loops.count) return;
  const Packed<T> relation = loops.quad(loops.relation, 0, column);
  Quad share;
  for (int64_t target = number * length; target < min(loops.count, (number + 1) * length); ++target) {
    const Packed<T> slope = loops.quad(grad, row_of_loop(target), column);
    const Packed<T> node = loops.quad(loops.targets, target, column);
    Quad sum = loops.quad(node_grads, target, column).unpacked();
    sum.add(1, Operands<typename Op::ForNode, T>{slope, relation}.unpacked());
    share.add(1, Operands<typename Op::ForRelation, T>{slope, node}.unpacked());
    store_quad(node_grads + target * width + column, width - column, sum);
  }
  store_quad(shares + number * width + column, width - column, share);
}

// A warp takes a quad.
template <class T>
__global__ void join_shares(const float* shares, int64_t count, int64_t width, T* out) {
  const int64_t column = warp_number() * kQuad;
  if (column >= width) return;
  Quad sum = sum_quads(0, divide_up(count - lane_number(), kWarp), [&](int64_t turn) {
    return load_quad(shares + (turn * kWarp + lane_number()) * width + column, width - column);
  });
#pragma unroll
  for (int i = 0; i < kQuad; ++i) sum.values[i] = Team{}.reduce(sum.values[i]);
  if (lane_number() == 0) store_quad(out + column, width - column, sum);
}

}  // namespace

void compose_rows(const Context& context, int64_t composition, Floats nodes, Floats relations, int64_t num_relations,
                  int64_t width, const float* given, const float* scales, bool symmetric, bool loops,
                  const int64_t* offsets, const int32_t* pairs, const int32_t* order, int64_t rows, int64_t size,
                  int64_t first_target, int64_t run, float* partials, Floats out) {
  const MessageRuns runs{By::slot, {given, scales, symmetric}, loops, first_target, run, width, partials};
  with_element({nodes, relations, out}, [&](auto element) {
    using T = decltype(element);
    const T *vectors = static_cast<T*>(nodes.data), *kinds = static_cast<T*>(relations.data);
    T* sums = static_cast<T*>(out.data);
    with_composition(composition, [&](auto op) {
      using Op = decltype(op);
      sum_rows<Op>(context, Messages<T>{vectors, kinds, offsets, pairs, order, rows, size, width}, runs, sums);
      if (!loops) return;
      const Loops<T> own{vectors + first_target * width, kinds + (num_relations - 1) * width, rows / 2, width};
      launch(context, thread_each(own.count * divide_up(width, kQuad)), compose_loops<Op, T>, own, sums);
    });
  });
}
KG_EXPORT(compose_rows);

// partials: [max(size, 4 targets) / run + 1, 2, width].
void compose_gradients(const Context& context, int64_t composition, Floats nodes, Floats relations,
                       int64_t num_relations, int64_t width, const float* given, const float* scales, bool symmetric,
                       bool loops, const int64_t* offsets, const int32_t* pairs, const int32_t* order, int64_t rows,
                       int64_t size, const int64_t* relation_offsets, const int32_t* relation_pairs,
                       const int32_t* relation_order, Floats grad, int64_t targets, int64_t run, float* partials,
                       Floats node_grads, Floats relation_grads) {
  auto runs = [&](By by) { return MessageRuns{by, {given, scales, symmetric}, loops, 0, run, width, partials}; };
  with_element({nodes, relations, grad, node_grads, relation_grads}, [&](auto element) {
    using T = decltype(element);
    const T *vectors = static_cast<T*>(nodes.data), *kinds = static_cast<T*>(relations.data);
    const T* slopes = static_cast<T*>(grad.data);
    T *for_nodes = static_cast<T*>(node_grads.data), *for_relations = static_cast<T*>(relation_grads.data);
    const int64_t edge_kinds = num_relations - loops, quads = divide_up(width, kQuad);
    const Messages<T> by_source{slopes, kinds, offsets, pairs, order, rows, size, width};
    const Messages<T> by_relation{slopes, vectors, relation_offsets, relation_pairs, relation_order, edge_kinds, size, width};
    with_composition(composition, [&](auto op) {
      using Op = decltype(op);
      sum_rows<typename Op::ForNode>(context, by_source, runs(By::source), for_nodes);
      sum_rows<typename Op::ForRelation>(context, by_relation, runs(By::relation), for_relations);
      if (!loops) return;
      const Loops<T> own{vectors, kinds + edge_kinds * width, targets, width};
      const int64_t length = divide_up(run, 8), shares = divide_up(targets, length);
      launch(context, thread_each(shares * quads), spread_loops<Op, T>, own, slopes, length, for_nodes, partials);
      launch(context, warp_each(quads), join_shares<T>, partials, shares, width, for_relations + edge_kinds * width);
    });
  });
}
KG_EXPORT(compose_gradients);

}  // namespace kgdgl
