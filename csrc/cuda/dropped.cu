// Dropout of `size` values by the rule of core/dropout.h. A thread takes a quad.
#include "core/dropout.h"
#include "cuda/quad.h"

namespace kgdgl {
namespace {

template <class T>
__global__ void drop_quads(const T* values, int64_t size, Dropping dropping, int64_t seed, T* out) {
  const int64_t at = kQuad * thread_number();
  if (at >= size) return;
  Quad quad = load_quad(values + at, size - at).unpacked();
  const Stream stream = stream_at(seed, at / kDropRun);
#pragma unroll
  for (int i = 0; i < kQuad; ++i) quad.values[i] *= dropping.factor(stream, at % kDropRun + i);
  store_quad(out + at, size - at, quad);
}

}  // namespace

void dropped(const Context& context, Floats values, int64_t size, double share, int64_t seed, Floats out) {
  with_element({values, out}, [&](auto element) {
    using T = decltype(element);
    launch(context, thread_each(divide_up(size, kQuad)), drop_quads<T>, static_cast<T*>(values.data), size,
           Dropping(share), seed, static_cast<T*>(out.data));
  });
}
KG_EXPORT(dropped);

}  // namespace kgdgl
