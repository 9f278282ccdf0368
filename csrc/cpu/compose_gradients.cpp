// The gradients of compose_rows by its nodes and its relations, in one pass over the messages.
//
// pairs: (slot, relation) by source. The order by relation is for a GPU, and is not read here. The runs of
// message_runs.h are dealt into parts, whose number follows from the sizes alone. A thread takes a part, and adds up
// the relations' gradients in a table of the part's own, span by span as they lie in registers.
#include <cmath>
#include <memory>

#include "cpu/message_runs.h"

namespace kgdgl {
namespace {

struct Share {
  Pair<Vec>* table;  // [relations, spans]
  int64_t spans, width;
};

// One source's terms, and before them that of its loop, if `loop` is one.
template <class Op, class T>
void spread_terms(const Term<T>* begin, const Term<T>* end, const Term<T>* loop, const T* node, const T* relations,
                  float scale, Share share, float* out) {
  for_each_tile<Op::kComplex>(share.width, [&](auto tile) __attribute__((always_inline)) {
    Pair<Vec> sums[tile.kSpans] = {};
    auto spread = [&](const Term<T>* first, const Term<T>* last, float factor) __attribute__((always_inline)) {
      tile.for_each_stretch(first, last, relations, [&](int64_t relation, auto& slopes, float) {
        Pair<Vec>* totals = share.table + relation * share.spans + tile.at / kSpan;
#pragma GCC unroll 4
        for (int span = 0; span < tile.kSpans; ++span) {
          const Pair<Vec> slope = factor * slopes[span];
          sums[span] = sums[span] + Op::ForNode::of(slope, tile.read(relations + relation * share.width, span));
          totals[span] = totals[span] + Op::ForRelation::of(slope, tile.read(node, span));
        }
      });
    };
    if (loop) spread(loop, loop + 1, 1);
    spread(begin, end, scale);
#pragma GCC unroll 4
    for (int span = 0; span < tile.kSpans; ++span) tile.template write<T>(out, span, sums[span]);
  });
}

// One relation's gradient, from `parts` tables that lie `stride` apart.
template <class Op, class T>
void join_shares(const Pair<Vec>* first, int64_t parts, int64_t stride, int64_t width, float* out) {
  for_each_tile<Op::kComplex>(width, [&](auto tile) {
    for (int span = 0; span < tile.kSpans; ++span) {
      Pair<Vec> sum = {};
      for (int64_t part = 0; part < parts; ++part) sum = sum + first[part * stride + tile.at / kSpan + span];
      tile.template write<T>(out, span, sum);
    }
  });
}

}  // namespace

void compose_gradients(const Context& context, int64_t composition, Floats nodes, Floats relations,
                       int64_t num_relations, int64_t width, const float* given, const float* scales, bool symmetric,
                       bool loops, const int64_t* offsets, const int32_t* pairs, const int32_t* order, int64_t rows,
                       int64_t size, const int64_t*, const int32_t*, const int32_t*, Floats grad, int64_t targets,
                       int64_t run, float* partials, Floats node_grads, Floats relation_grads) {
  if (!width) return;
  const MessageWeights weights{given, scales, symmetric};
  with_element([&](auto element) {
    using T = decltype(element);
    const T *vectors = static_cast<T*>(nodes.data), *kinds = static_cast<T*>(relations.data);
    const T* slopes = static_cast<T*>(grad.data);
    const MessageRuns<T> runs{offsets, rows, size, width, run, partials, static_cast<T*>(node_grads.data), false};
    prefer_huge_pages(runs.out, rows * width);
    decltype(&spread_terms<Product, T>) spread = nullptr;
    decltype(&join_shares<Product, T>) join = nullptr;
    with_composition(composition, [&](auto op) {
      spread = spread_terms<decltype(op), T>, join = join_shares<decltype(op), T>;
    });
    auto term_of = [=](int64_t j) {
      const int64_t slot = pairs[2 * j];
      return Term<T>{slopes + row_of_slot(slot, loops) * width, pairs[2 * j + 1],
                     weights.of_message(order + j) * weights.of_target(slot / 2)};
    };

    // More parts serve more threads, but each has a table to clear and to add up.
    const int64_t count = runs.count(), spans = (width + kSpan - 1) / kSpan, stride = num_relations * spans;
    const int64_t worth = std::min<int64_t>(std::sqrt(size / (4 * num_relations + 1)), size * width >> 16);
    const int64_t parts = std::clamp<int64_t>(worth + worth % 2 * (worth > 1), 1, std::min<int64_t>(count, 64));
    const std::unique_ptr<Pair<Vec>[]> tables(new Pair<Vec>[parts * stride]);
    parallel_for(context, parts, 1, [&](int64_t part, int64_t) {
      const Share share{tables.get() + part * stride, spans, width};
      std::fill_n(share.table, stride, Pair<Vec>{});
      Term<T> loop[1 + kAhead];
      std::fill_n(loop, 1 + kAhead, Term<T>{slopes, int32_t(num_relations - 1), 1});
      for (int64_t number = count * part / parts; number < count * (part + 1) / parts; ++number)
        runs.sum_run(number, term_of, [&](int64_t row, bool begins, auto* first, auto* last, float* into) {
          const bool looped = loops && begins && row < targets;
          if (looped) loop->vector = slopes + row_of_loop(row) * width;
          if (looped) loop[kAhead].vector = slopes + row_of_loop(std::min(row + 2, targets - 1)) * width;
          spread(first, last, looped ? loop : nullptr, vectors + row * width, kinds, weights.of_source(row), share, into);
        });
    });
    runs.join_pieces(context);
    parallel_for(context, num_relations, rows_per_run(parts * width), [&](int64_t begin, int64_t end) {
      std::vector<float> sum(width);
      for (int64_t relation = begin; relation < end; ++relation) {
        join(tables.get() + relation * spans, parts, stride, width, sum.data());
        write_row(static_cast<T*>(relation_grads.data) + relation * width, sum.data(), width);
      }
    });
  }, nodes, relations, grad, node_grads, relation_grads);
}
KG_EXPORT(compose_gradients);

}  // namespace kgdgl
