// Dropout of `size` values, in float32 or bfloat16, by the rule of core/dropout.h. Threads take whole runs.
#include "core/dropout.h"
#include "cpu/pairs.h"
#include "cpu/parallel.h"

namespace kgdgl {

void dropped(const Context& context, Floats values, int64_t size, double share, int64_t seed, Floats out) {
  const Dropping dropping(share);
  auto run = [&](auto element) {
    const auto* from = static_cast<decltype(element)*>(values.data);
    auto* to = static_cast<decltype(element)*>(out.data);
    parallel_for(context, size, 32 * kDropRun, [=](int64_t begin, int64_t end) {
      float factors[kDropRun];
      for (int64_t first = begin; first < end; first += kDropRun) {
        const Stream stream = stream_at(seed, first / kDropRun);
        for (int place = 0; place < kDropRun; ++place) factors[place] = dropping.factor(stream, place);
        for_each_vector(std::min<int64_t>(kDropRun, end - first), [&](int64_t at, int count) __attribute__((always_inline)) {
          store(to + first + at, load(from + first + at, count) * load(factors + at), count);
        });
      }
    });
  };
  with_element(run, values, out);
}
KG_EXPORT(dropped);

}  // namespace kgdgl
