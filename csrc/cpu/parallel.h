// Dividing a loop among OpenMP threads, which are torch's own.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/kernel.h"

namespace kgdgl {

// Calls body(begin, end) on runs of `grain` items, handed to threads as they become free. The runs
// do not depend on the number of threads. `body` must not throw.
template <class Body>
void parallel_for(const Context& context, int64_t size, int64_t grain, Body&& body) {
  const int64_t runs = (size + grain - 1) / grain;
  auto run = [&](int64_t number) { body(number * grain, std::min(size, (number + 1) * grain)); };
  if (context.threads == 1 || runs < 2) {
    for (int64_t number = 0; number < runs; ++number) run(number);
    return;
  }
#pragma omp parallel for schedule(dynamic) num_threads(context.threads)
  for (int64_t number = 0; number < runs; ++number) run(number);
}

// How many rows of `width` values make a run worth handing to a thread.
inline int64_t rows_per_run(int64_t width) { return 1 + 32768 / (width + 1); }

}  // namespace kgdgl
