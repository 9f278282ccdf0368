// Each target's sums of weight · φ(nodes[source], relations[relation]), as core/composition.h lays them out.
//
// nodes: [*, width]; relations: [num_relations, width]; pairs: (source, relation) by slot, for the targets from
// `first_target` on; order: each one's number among the weights. Threads take the runs of message_runs.h.
#include "cpu/message_runs.h"

namespace kgdgl {
namespace {

template <class Op, class T>
void sum_terms(const Term<T>* begin, const Term<T>* end, const T* relations, float scale, int64_t width, float* out) {
  for_each_tile<Op::kComplex>(width, [&](auto tile) __attribute__((always_inline)) {
    Pair<Vec> sums[tile.kSpans] = {};
    tile.for_each_stretch(begin, end, relations, [&](int64_t relation, auto& nodes, float total) {
#pragma GCC unroll 4
      for (int span = 0; span < tile.kSpans; ++span) {
        const Pair<Vec> kind = tile.read(relations + relation * width, span);
        sums[span] = sums[span] + Op::of(nodes[span], Op::kBilinear ? kind : total * kind);
      }
    });
#pragma GCC unroll 4
    for (int span = 0; span < tile.kSpans; ++span) tile.template write<T>(out, span, scale * sums[span]);
  });
}

}  // namespace

void compose_rows(const Context& context, int64_t composition, Floats nodes, Floats relations, int64_t num_relations,
                  int64_t width, const float* given, const float* scales, bool symmetric, bool loops,
                  const int64_t* offsets, const int32_t* pairs, const int32_t* order, int64_t rows, int64_t size,
                  int64_t first_target, int64_t run, float* partials, Floats out) {
  if (!rows || !width) return;
  const MessageWeights weights{given, scales, symmetric};
  with_element([&](auto element) {
    using T = decltype(element);
    const T *vectors = static_cast<T*>(nodes.data), *kinds = static_cast<T*>(relations.data);
    const MessageRuns<T> runs{offsets, rows, size, width, run, partials, static_cast<T*>(out.data), loops};
    prefer_huge_pages(runs.out, (rows + loops * rows / 2) * width);
    decltype(&sum_terms<Product, T>) sum = nullptr;
    with_composition(composition, [&](auto op) { sum = sum_terms<decltype(op), T>; });
    auto term_of = [=](int64_t j) {
      const int64_t source = pairs[2 * j];
      return Term<T>{vectors + source * width, pairs[2 * j + 1], weights.of_message(order + j) * weights.of_source(source)};
    };
    parallel_for(context, runs.count(), 1 + 8 * rows_per_run(width) / run, [&](int64_t begin, int64_t end) {
      std::vector<float> scratch(std::is_same_v<T, float> ? 0 : width);
      Term<T> loop[1 + kAhead];
      std::fill_n(loop, 1 + kAhead, Term<T>{vectors, int32_t(num_relations - 1), 1});
      for (int64_t number = begin; number < end; ++number)
        runs.sum_run(number, term_of, [&](int64_t row, bool begins, auto* first, auto* last, float* into) {
          const int64_t target = first_target + row / 2;
          sum(first, last, kinds, weights.of_target(target), width, into);
          if (!loops || !begins || row % 2 == 0) return;
          T* own = runs.out + row_of_loop(row / 2) * width;
          loop->vector = vectors + target * width;
          if constexpr (std::is_same_v<T, float>) return sum(loop, loop + 1, kinds, 1, width, own);
          sum(loop, loop + 1, kinds, 1, width, scratch.data());
          write_row(own, scratch.data(), width);
        });
    });
    runs.join_pieces(context);
  }, nodes, relations, out);
}
KG_EXPORT(compose_rows);

}  // namespace kgdgl
