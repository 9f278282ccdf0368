// out[row] = Σ weights[order[j]] φ(first[pairs[j, 0]], second[pairs[j, 1]]) over the row's entries j.
//
// The layout is that of cpu/compose_rows.cpp. Entries are cut into runs of `run` whatever the rows'
// lengths, so a hub is split and all warps have equal work. A thread sums one quad of columns along one
// run, in registers, and its neighbours take the next quads: at a width of 128 a warp has a run.
// A row that crosses a cut leaves its pieces in `partials`. A second launch adds them in order and
// zeroes the empty rows. There are no atomics, so the result is always the same.
#include "cuda/messages.h"

namespace kgdgl {
namespace {

struct Runs {
  int64_t length, width;
  float* partials;

  __device__ float* piece(int64_t number, bool begins_row) const {
    return partials + (2 * number + begins_row) * width;
  }
};

template <class Op, class T>
__global__ void sum_runs(Messages<T> messages, const float* weights, Runs runs, T* out) {
  const int64_t width = runs.width, quads = divide_up(width, kQuad);
  const int64_t number = thread_number() / quads, column = thread_number() % quads * kQuad;
  const int64_t begin = number * runs.length, end = min(messages.size, begin + runs.length);
  auto load = [&](int64_t entry) { return messages.template operands<Op>(entry, column); };
  auto weight = [&](int64_t entry) { return weights ? weights[messages.order[entry]] : 1.f; };
  for (int64_t row = 0, entry = begin; entry < end;) {
    row = messages.row_of(entry, row);
    const int64_t row_begin = messages.offsets[row], row_end = messages.offsets[row + 1], stop = min(row_end, end);
    const Quad sum = weighted_sum(entry, stop, load, weight);
    entry = stop;
    if (row_begin >= begin && row_end <= end) store_quad(out + row * width + column, width - column, sum);
    else store_quad(runs.piece(number, row_begin >= begin) + column, width - column, sum);
  }
}

template <class T>
__global__ void join_pieces(const int64_t* offsets, int64_t rows, Runs runs, T* out) {
  const int64_t width = runs.width, quads = divide_up(width, kQuad);
  const int64_t row = thread_number() / quads, column = thread_number() % quads * kQuad;
  if (row >= rows) return;
  Quad sum;
  if (offsets[row] < offsets[row + 1]) {
    const int64_t first = offsets[row] / runs.length, last = (offsets[row + 1] - 1) / runs.length;
    if (first == last) return;
    sum = sum_quads(first, last + 1, [&](int64_t number) {
      return load_quad(runs.piece(number, number == first) + column, width - column);
    });
  }
  store_quad(out + row * width + column, width - column, sum);
}

}  // namespace

void compose_rows(const Context& context, int64_t composition, Floats first, Floats second, const float* weights,
                  const int64_t* offsets, const int32_t* pairs, const int32_t* order, int64_t rows, int64_t size,
                  int64_t width, int64_t run, float* partials, Floats out) {
  if (run < 1) throw std::invalid_argument("a run has at least one entry");
  const Runs runs{run, width, partials};
  const int64_t quads = divide_up(width, kQuad);
  with_element({first, second, out}, [&](auto element) {
    using T = decltype(element);
    const Messages<T> messages{
        static_cast<T*>(first.data), static_cast<T*>(second.data), offsets, pairs, order, rows, size, width};
    T* sums = static_cast<T*>(out.data);
    with_composition(composition, [&](auto op) {
      launch(context, thread_each(divide_up(size, run) * quads), sum_runs<decltype(op), T>, messages, weights, runs,
             sums);
    });
    launch(context, thread_each(rows * quads), join_pieces<T>, offsets, rows, runs, sums);
  });
}
KG_EXPORT(compose_rows);

}  // namespace kgdgl
