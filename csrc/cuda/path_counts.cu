// Which edges each query hides, and how many of each relation its subject has left.
//
// The layout and the result are those of cpu/path_counts.cpp. A warp takes a query, and a lane a run.
#include "core/adjacency.h"
#include "cuda/launch.h"

namespace kgdgl {
namespace {

__global__ void count_runs(PathQueries queries, const uint8_t* whole, const int32_t* mirrors, float* counts,
                           uint8_t* marks) {
  const int64_t query = warp_number();
  if (query >= queries.size) return;
  const int32_t* range = queries.graph.run_offsets + queries.subjects[query];
  for (int64_t run = range[0] + lane_number(); run < range[1]; run += kWarp)
    count_run(queries, whole, mirrors, query, run, counts, marks);
}

}  // namespace

void path_counts(const Context& context, KG_PATH_QUERY_PARAMETERS, const uint8_t* whole, const int32_t* mirrors,
                 float* counts, uint8_t* marks) {
  launch(context, warp_each(size), count_runs, KG_PATH_QUERIES, whole, mirrors, counts, marks);
}
KG_EXPORT(path_counts);

}  // namespace kgdgl
