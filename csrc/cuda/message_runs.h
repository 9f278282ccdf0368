// Summing the CSR rows of a graph's messages, for compose_rows and its gradients.
//
// Entries are cut into runs of `run` whatever the rows' lengths, so a hub is split and all warps have equal work. A
// thread sums one quad of columns along one run, in registers, and its neighbours take the next quads: at a width of
// 128 a warp has a run. A row that crosses a cut leaves its pieces in `partials`. A second launch adds them in order
// and zeroes the empty rows. There are no atomics, so the result is always the same.
#pragma once

#include "cuda/messages.h"

namespace kgdgl {

// What the rows are. The pairs are (source, relation), (slot, relation) and (slot, source).
enum class By { slot, source, relation };

struct MessageRuns {
  By by;
  MessageWeights weights;
  bool loops;
  int64_t first_target, length, width;
  float* partials;

  __device__ float* piece(int64_t number, bool begins_row) const {
    return partials + (2 * number + begins_row) * width;
  }

  __device__ int64_t out_row(int64_t row) const { return row_of_slot(row, loops && by == By::slot); }
};

template <class Op, class T>
__global__ void sum_runs(Messages<T> messages, MessageRuns runs, T* out) {
  const int64_t width = runs.width, quads = divide_up(width, kQuad);
  const int64_t number = thread_number() / quads, column = thread_number() % quads * kQuad;
  const int64_t begin = number * runs.length, end = min(messages.size, begin + runs.length);
  const bool forward = runs.by == By::slot;
  int64_t row = 0;
  auto load = [&](int64_t entry) { return messages.template operands<Op>(entry, column, runs.loops && !forward); };
  auto weight = [&](int64_t entry) {
    const int32_t* pair = messages.pairs + 2 * entry;
    const int64_t source = forward ? pair[0] : runs.by == By::source ? row : pair[1];
    const int64_t target = forward ? runs.first_target + row / 2 : pair[0] / 2;
    return runs.weights.of_message(messages.order + entry) * runs.weights.of_source(source) *
           runs.weights.of_target(target);
  };
  for (int64_t entry = begin; entry < end;) {
    row = messages.row_of(entry, row);
    const int64_t row_begin = messages.offsets[row], row_end = messages.offsets[row + 1], stop = min(row_end, end);
    const Quad sum = weighted_sum(entry, stop, load, weight);
    entry = stop;
    if (row_begin >= begin && row_end <= end) store_quad(out + runs.out_row(row) * width + column, width - column, sum);
    else store_quad(runs.piece(number, row_begin >= begin) + column, width - column, sum);
  }
}

template <class T>
__global__ void join_pieces(const int64_t* offsets, int64_t rows, MessageRuns runs, T* out) {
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
  store_quad(out + runs.out_row(row) * width + column, width - column, sum);
}

template <class Op, class T>
void sum_rows(const Context& context, const Messages<T>& messages, const MessageRuns& runs, T* out) {
  if (runs.length < 1) throw std::invalid_argument("a run has at least one entry");
  const int64_t quads = divide_up(runs.width, kQuad);
  launch(context, thread_each(divide_up(messages.size, runs.length) * quads), sum_runs<Op, T>, messages, runs, out);
  launch(context, thread_each(messages.rows * quads), join_pieces<T>, messages.offsets, messages.rows, runs, out);
}

}  // namespace kgdgl
