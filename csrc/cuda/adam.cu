// One Adam step, on many whole tensors or on some rows of a table, their moments included.
//
// The layouts are those of cpu/adam.cpp. For whole tensors a thread takes a quad, and the tensors' addresses travel
// among the launch's arguments, so nothing is copied. Every block reads the count of steps, so a second launch raises it.
#include "core/adam.h"

#include <algorithm>

#include "cuda/row_gradients.h"

namespace kgdgl {
namespace {

constexpr int kTensors = 60;  // in a launch, whose arguments may take 4 KiB

// Tensor i has the blocks from firsts[i] up to firsts[i + 1].
struct Tensors {
  AdamTensor each[kTensors];
  int32_t firsts[kTensors + 1];
};

struct Root {
  __host__ __device__ float operator()(float value) const { return sqrtf(value); }
};

__device__ void update(const Adam& rule, float* weights, float* means, float* squares, int64_t left, const Quad& grad) {
  Quad weight = load_quad(weights, left).unpacked(), mean = load_quad(means, left).unpacked(),
       square = load_quad(squares, left).unpacked();
#pragma unroll
  for (int i = 0; i < kQuad; ++i)
    rule.update(weight.values[i], mean.values[i], square.values[i], grad.values[i], Root{});
  store_quad(weights, left, weight), store_quad(means, left, mean), store_quad(squares, left, square);
}

__global__ void update_tensors(const Tensors tensors, Adam adam) {
  int number = 0;
  while (tensors.firsts[number + 1] <= int32_t(blockIdx.x)) ++number;
  const AdamTensor tensor = tensors.each[number];
  const int64_t at = (thread_number() - int64_t(tensors.firsts[number]) * kBlock) * kQuad, left = tensor.size - at;
  if (left <= 0) return;
  update(adam.after(*tensor.steps, float(tensor.lr)), tensor.weight + at, tensor.mean + at, tensor.square + at, left,
         load_quad(tensor.grad + at, left).unpacked());
}

__global__ void count_steps(const Tensors tensors, int count) {
  if (int(threadIdx.x) < count) ++*tensors.each[threadIdx.x].steps;
}

__global__ void update_rows(RowGradients grads, float* table, float* means, float* squares, const float* steps, float lr,
                            Adam adam) {
  const Adam rule = adam.after(*steps, lr);
  grads.for_own_quads(
      [&](int64_t at, int64_t left, const Quad& grad) { update(rule, table + at, means + at, squares + at, left, grad); });
}

__global__ void count_step(float* steps) {
  if (threadIdx.x == 0) ++*steps;
}

}  // namespace

void dense_adam(const Context& context, const float*, int64_t list, int64_t count, double beta1, double beta2,
                double epsilon) {
  for (int64_t first = 0; first < count; first += kTensors) {
    const int some = int(std::min<int64_t>(kTensors, count - first));
    Tensors tensors{};
    for (int i = 0; i < some; ++i) {
      tensors.each[i] = reinterpret_cast<const AdamTensor*>(list)[first + i];
      tensors.firsts[i + 1] = tensors.firsts[i] + int32_t(divide_up(tensors.each[i].size, kBlock * kQuad));
    }
    launch(context, {tensors.firsts[some]}, update_tensors, tensors, Adam(beta1, beta2, epsilon));
    launch(context, {1}, count_steps, tensors, some);
  }
}
KG_EXPORT(dense_adam);

void row_adam(const Context& context, float* table, float* means, float* squares, float* steps, const float* grads,
              const int64_t* ids, const int64_t* order, int64_t size, int64_t dim, double lr, double beta1,
              double beta2, double epsilon) {
  const RowGradients rows{grads, ids, order, size, dim};
  launch(context, rows.grid(), update_rows, rows, table, means, squares, steps, float(lr), Adam(beta1, beta2, epsilon));
  launch(context, {1}, count_step, steps);
}
KG_EXPORT(row_adam);

}  // namespace kgdgl
