// Each training query's candidates, by the rule of core/rivals.h, and the corrections to their scores.
//
// Both are [queries, columns]. A repeat or a known answer becomes -1. Threads take runs of queries.
#include "core/rivals.h"
#include "cpu/parallel.h"
#include "cpu/path_fetch.h"

namespace kgdgl {
namespace {

// Empties `seen`, an open hash table with room to spare, and uses it to find repeats.
void settle(const Rivals& rivals, int64_t query, std::vector<int32_t>& seen, int32_t* row, float* corrections) {
  const View view = rivals.queries.view(query);
  const Span known = view.graph.edges(view.subject, rivals.queries.relations[query]);
  const bool met = std::count(row + 1, row + rivals.walked(), row[0]);
  std::fill(seen.begin(), seen.end(), -1);
  for (int64_t column = 0; column < rivals.columns(); ++column) {
    const int32_t node = row[column];
    corrections[column] = 0;
    if (node < 0) continue;
    size_t at = uint64_t(uint32_t(node) * 0x9e3779b9u) * seen.size() >> 32;
    while (seen[at] >= 0 && seen[at] != node) at = at + 1 < seen.size() ? at + 1 : 0;
    if (std::exchange(seen[at], node) == node || (column && view.graph.leads_to(known, node))) row[column] = -1;
    else if (column ? column >= rivals.walked() : !met) corrections[column] = rivals.correction(view, query, node);
  }
}

}  // namespace

void path_rivals(const Context& context, KG_PATH_QUERY_PARAMETERS, const int64_t* answer_offsets,
                 const int32_t* answers, int64_t walks, int64_t steps, int64_t frequent, int64_t uniform, int64_t seed,
                 int32_t* candidates, float* corrections) {
  const Rivals rivals{KG_PATH_QUERIES, answer_offsets, answers, walks, steps, frequent, uniform, seed};
  parallel_for(context, size, 4, [&](int64_t begin, int64_t end) {
    std::vector<int32_t> seen(4 * rivals.columns());
    for (int64_t query = begin; query < end; ++query) {
      const View view = rivals.queries.view(query);
      int32_t* row = candidates + query * rivals.columns();
      row[0] = others[query];
      for (int64_t step = 0; step < steps; ++step) {
        for (int64_t walk = 0; walk < walks; ++walk) rivals.walk(view, query, walk, step, row);
        for (int64_t walk = 0; walk < walks; ++walk)
          fetch_edges(view.graph, std::max(0, row[rivals.column_of(walk, step)]));
      }
      for (int64_t column = rivals.walked(); column < rivals.columns(); ++column)
        row[column] = rivals.drawn(query, column);
      for (int64_t column = rivals.walked(); column < rivals.columns(); ++column)
        fetch_edges(view.graph, std::max(0, row[column]));
      for (int64_t column = 1; column < rivals.walked(); column += 2) rivals.borrow(view, query, column, row);
      settle(rivals, query, seen, row, corrections + query * rivals.columns());
    }
  });
}
KG_EXPORT(path_rivals);

}  // namespace kgdgl
