// Which edges each query hides, and how many of each relation its subject has left.
//
// counts, marks: [queries, 2R], which arrive as zeros. Threads take runs of queries.
#include "core/adjacency.h"
#include "cpu/parallel.h"

namespace kgdgl {

void path_counts(const Context& context, KG_PATH_QUERY_PARAMETERS, const uint8_t* whole, const int32_t* mirrors,
                 float* counts, uint8_t* marks) {
  const PathQueries queries = KG_PATH_QUERIES;
  parallel_for(context, size, 256, [&](int64_t begin, int64_t end) {
    for (int64_t query = begin; query < end; ++query)
      for (int64_t run = run_offsets[subjects[query]]; run < run_offsets[subjects[query] + 1]; ++run)
        count_run(queries, whole, mirrors, query, run, counts, marks);
  });
}
KG_EXPORT(path_counts);

}  // namespace kgdgl
