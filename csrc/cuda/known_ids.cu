// Whether each query knows each of its own ids.
//
// The layout is that of cpu/known_ids.cpp. A thread takes one id.
#include "core/known.h"
#include "cuda/launch.h"

namespace kgdgl {
namespace {

__global__ void find_known(KnownColumns known, int64_t size, uint8_t* found) {
  const int64_t cell = thread_number();
  if (cell < known.columns) found[cell] = known.contains(cell / size, cell);
}

}  // namespace

void known_ids(const Context& context, const int32_t* ids, const int64_t* starts, const int64_t* ends,
               const int32_t* values, int64_t queries, int64_t size, uint8_t* found) {
  const KnownColumns known{starts, ends, values, ids, queries * size};
  launch(context, thread_each(known.columns), find_known, known, size, found);
}
KG_EXPORT(known_ids);

}  // namespace kgdgl
