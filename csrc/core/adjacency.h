// A graph as the path model reads it, and the edges that one query may not see. kgdgl/ops/adjacency.py builds it.
#pragma once

#include "core/sampling.h"

namespace kgdgl {

// Node u's row is pairs[offsets[u] .. offsets[u + 1]): (v, r) for each edge u -r-> v, inverses included, sorted by r
// and then v. Its runs of one relation are runs[run_offsets[u] .. run_offsets[u + 1]): (r, where the run begins).
struct Adjacency {
  const int32_t *offsets, *pairs, *run_offsets, *runs;
  int64_t num_nodes, num_relations;  // 2R

  KG_HOST_DEVICE int32_t inverse(int32_t relation) const {
    const int32_t half = int32_t(num_relations / 2);
    return relation < half ? relation + half : relation - half;
  }

  KG_HOST_DEVICE int32_t neighbor(int64_t place) const { return pairs[2 * place]; }

  KG_HOST_DEVICE int32_t relation(int64_t place) const { return pairs[2 * place + 1]; }

  KG_HOST_DEVICE Span row(int32_t node) const { return {offsets[node], offsets[node + 1] - offsets[node]}; }

  KG_HOST_DEVICE int32_t run_relation(int64_t run) const { return runs[2 * run]; }

  KG_HOST_DEVICE Span run(int64_t run) const { return {runs[2 * run + 1], runs[2 * run + 3] - runs[2 * run + 1]}; }

  // The part of a node's row that has this relation.
  KG_HOST_DEVICE Span edges(int32_t node, int32_t relation) const {
    const int64_t found = find(runs, {run_offsets[node], run_offsets[node + 1] - run_offsets[node]}, relation);
    return found < 0 ? Span{0, 0} : run(found);
  }

  KG_HOST_DEVICE bool leads_to(Span run, int32_t node) const { return find(pairs, run, node) >= 0; }

  // Which of a span's sorted pairs begins with `value`, or -1.
  KG_HOST_DEVICE static int64_t find(const int32_t* sorted, Span span, int32_t value) {
    int64_t at = span.begin;
    for (int32_t size = span.degree; size > 1; size -= size / 2)
      at += sorted[2 * (at + size / 2)] <= value ? size / 2 : 0;
    return span.degree && sorted[2 * at] == value ? at : -1;
  }
};

// The graph without the edges subject -r-> other for which marks[r] is set, and their inverses.
struct View {
  Adjacency graph;
  int32_t subject, other;  // `other` is -1 where nothing is hidden
  const uint8_t* marks;

  // The one node whose edges with `node` may be hidden, or -1.
  KG_HOST_DEVICE int32_t partner(int32_t node) const { return node == subject ? other : node == other ? subject : -1; }

  // Whether the node's edge of this relation to its partner is hidden.
  KG_HOST_DEVICE bool loses(int32_t node, int32_t relation) const {
    return partner(node) >= 0 && marks[node == subject ? relation : graph.inverse(relation)];
  }

  KG_HOST_DEVICE bool hides(int32_t node, int64_t place) const {
    return graph.neighbor(place) == partner(node) && loses(node, graph.relation(place));
  }

  KG_HOST_DEVICE int32_t count(int32_t node, int32_t relation) const {
    return graph.edges(node, relation).degree - loses(node, relation);
  }

  KG_HOST_DEVICE int32_t degree(int32_t node) const {
    int32_t degree = graph.row(node).degree;
    if (partner(node) >= 0)
      for (int32_t run = graph.run_offsets[node]; run < graph.run_offsets[node + 1]; ++run)
        degree -= loses(node, graph.run_relation(run));
    return degree;
  }
};

// Queries (subject, relation, ?), each with the edges that it may not see. hidden: [size, 2R], or null with `others`.
struct PathQueries {
  Adjacency graph;
  const int32_t *subjects, *relations, *others;
  const uint8_t* hidden;
  int64_t size;

  KG_HOST_DEVICE View view(int64_t query) const {
    return {graph, subjects[query], hidden ? others[query] : -1,
            hidden ? hidden + query * graph.num_relations : nullptr};
  }
};

// One cell of path_counts: how many edges of a relation the subject is seen to have, and whether one is hidden.
// The query's own fact is hidden, and its edge of the relation `mirrors[query]`, or with `whole` its whole pair.
KG_HOST_DEVICE void count_run(const PathQueries& queries, const uint8_t* whole, const int32_t* mirrors, int64_t query,
                              int64_t run, float* counts, uint8_t* hidden) {
  const Adjacency& graph = queries.graph;
  const int32_t relation = graph.run_relation(run), other = queries.others[query];
  const int32_t turned =
      other == queries.subjects[query] ? graph.inverse(relation) : relation;  // a loop goes both ways
  const int32_t asked = queries.relations[query], mirror = mirrors[query];
  const bool named = relation == asked || turned == asked || relation == mirror || turned == mirror;
  const bool lost = (named || whole[query]) && graph.leads_to(graph.run(run), other);
  counts[query * graph.num_relations + relation] = float(graph.run(run).degree - lost);
  hidden[query * graph.num_relations + relation] = lost;
}

}  // namespace kgdgl

// Every path kernel begins with these parameters.
#define KG_PATH_QUERY_PARAMETERS                                                                                     \
  const int32_t *offsets, const int32_t *pairs, const int32_t *run_offsets, const int32_t *runs, int64_t num_nodes, \
      int64_t num_relations, const int32_t *subjects, const int32_t *relations, const int32_t *others,              \
      const uint8_t *hidden, int64_t size
#define KG_PATH_QUERIES                                                                                      \
  PathQueries {                                                                                              \
    {offsets, pairs, run_offsets, runs, num_nodes, num_relations}, subjects, relations, others, hidden, size \
  }
