// The candidates that a training query's answer competes with. kgdgl/ops/path_rivals.py is the torch reference.
//
// A row holds the answer; then what random walks from the subject meet, each step's node and one of that node's own
// answers to the relation; then answers of the relation, by frequency; then any entities. What the walks met is
// counted once, and the other draws stand for all the entities that the walks missed.
#pragma once

#include <math.h>

#include "core/adjacency.h"

namespace kgdgl {

struct Rivals {
  PathQueries queries;
  const int64_t* answer_offsets;  // [2R + 1]
  const int32_t* answers;         // of every edge, by relation
  int64_t walks, steps, frequent, uniform, seed;

  KG_HOST_DEVICE int64_t walked() const { return 1 + 2 * walks * steps; }

  KG_HOST_DEVICE int64_t columns() const { return walked() + frequent + uniform; }

  // Where a random edge of `span` leads, or -1.
  KG_HOST_DEVICE static int32_t follow(const View& view, int32_t node, Span span, Stream stream, uint32_t draw) {
    if (!span.degree) return -1;
    const int64_t place = span.begin + random_below(stream, draw, span.degree);
    return view.hides(node, place) ? -1 : view.graph.neighbor(place);
  }

  KG_HOST_DEVICE int64_t column_of(int64_t walk, int64_t step) const { return 1 + 2 * (step * walks + walk); }

  // Fills a walk's column for one step, from those of the steps before. It tries twice not to turn back.
  KG_HOST_DEVICE void walk(const View& view, int64_t query, int64_t walk, int64_t step, int32_t* row) const {
    const Stream stream = stream_at(seed, query);
    const int64_t column = column_of(walk, step);
    const int32_t node = step ? row[column - 2 * walks] : view.subject;
    const int32_t last = step > 1 ? row[column - 4 * walks] : view.subject;
    const Span edges = node < 0 ? Span{0, 0} : view.graph.row(node);
    const int32_t next = follow(view, node, edges, stream, 2 * column);
    row[column] = next < 0 || next == last ? follow(view, node, edges, stream, 2 * column + 1) : next;
  }

  // Fills the column after a step's with one of its node's answers.
  KG_HOST_DEVICE void borrow(const View& view, int64_t query, int64_t column, int32_t* row) const {
    const Span edges = row[column] < 0 ? Span{0, 0} : view.graph.edges(row[column], queries.relations[query]);
    row[column + 1] = follow(view, row[column], edges, stream_at(seed, query), 2 * column + 2);
  }

  // A column after the walks'.
  KG_HOST_DEVICE int32_t drawn(int64_t query, int64_t column) const {
    const Stream stream = stream_at(seed, query);
    const int64_t* range = answer_offsets + queries.relations[query];
    if (column >= walked() + frequent) return random_below(stream, 2 * column, queries.graph.num_nodes);
    return range[1] > range[0] ? answers[range[0] + random_below(stream, 2 * column, range[1] - range[0])] : -1;
  }

  // What to add to the score of a node that no walk met: minus the logarithm of its chance of being drawn.
  KG_HOST_DEVICE float correction(const View& view, int64_t query, int32_t node) const {
    const int32_t relation = queries.relations[query];
    const float edges = fmaxf(1, float(answer_offsets[relation + 1] - answer_offsets[relation]));
    const float share = float(view.count(node, view.graph.inverse(relation))) / edges;
    return -logf(-expm1f(-float(frequent) * share - float(uniform) / float(view.graph.num_nodes)));
  }
};

}  // namespace kgdgl
