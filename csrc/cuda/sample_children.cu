// The next level of some trees: k neighbours of each node over the undirected graph.
//
// The layout and the result are those of cpu/sample_children.cpp. A team takes a node, a draw to a lane.
#include "cuda/picks.h"

namespace kgdgl {
namespace {

struct Graph {
  const int64_t* offsets;
  const int32_t* pairs;
  int64_t num_nodes;
  int32_t num_relations;
};

__global__ void draw_children(Team team, Graph graph, const int32_t* nodes, int64_t size, int32_t k, bool repeats,
                            int64_t seed, int32_t* children, int32_t* relations) {
  const int64_t row = team.number(), node = row < size ? nodes[row] : -1, start = row < size ? row * k : 0;
  const Span span = span_of(graph.offsets, graph.num_nodes, node, 0, 2);
  const auto write = [&](int32_t draw, int32_t picked) {
    picked = repeats || span.degree > k ? picked : draw;
    const bool real = picked < span.degree;
    const int32_t* message = graph.pairs + 2 * (int64_t(span.begin) + picked);
    const int32_t source = real ? message[0] : -1, relation = real ? message[1] : 0;
    children[start + draw] = source;
    relations[start + draw] = relation - (relation >= graph.num_relations ? graph.num_relations : 0);
  };
  for_each_pick(team, stream_at(seed, repeats ? row : node), k, row < size ? k : 0, span.degree, children + start, write);
}

}  // namespace

void sample_children(const Context& context, const int32_t* nodes, const int64_t* offsets, const int32_t* pairs,
                     int64_t num_relations, int64_t k, bool repeats, int64_t seed, int64_t size, int64_t num_nodes,
                     int32_t* children, int32_t* relations) {
  const Team team = Team::covering(k);
  launch(context, team.each(size), draw_children, team, Graph{offsets, pairs, num_nodes, int32_t(num_relations)}, nodes, size,
         int32_t(k), repeats, seed, children, relations);
}
KG_EXPORT(sample_children);

}  // namespace kgdgl
