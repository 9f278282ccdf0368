// A weight for each message, as in cpu/thin_messages.cpp. A thread takes a message.
#include "core/thinning.h"
#include "cuda/launch.h"

namespace kgdgl {
namespace {

__global__ void thin(Thinning thinning, int64_t size, float* out) {
  const int64_t i = thread_number();
  if (i < size) out[i] = thinning.num_hidden && thinning.hides(i) ? 0.f : thinning.dropped(i);
}

}  // namespace

void thin_messages(const Context& context, const int32_t* order, const int32_t* places, const float* weights,
                   int64_t size, int64_t num_edges, const int64_t* hidden, int64_t num_hidden, double dropout,
                   int64_t seed, float* out) {
  const Thinning thinning = Thinning::of(order, places, weights, num_edges, hidden, num_hidden, dropout, seed);
  launch(context, thread_each(size), thin, thinning, size, out);
}
KG_EXPORT(thin_messages);

}  // namespace kgdgl
