// One Adam step, on many whole tensors or on some rows of a table, their moments included.
#include "core/adam.h"

#include "cpu/row_gradients.h"

namespace kgdgl {
namespace {

KG_HOST_DEVICE void update(const Adam& rule, float* weights, float* means, float* squares, int n, Vec grad) {
  Vec weight = load(weights, n), mean = load(means, n), square = load(squares, n);
  rule.update(weight, mean, square, grad, [](Vec value) { return square_root(value); });
  store(weights, weight, n), store(means, mean, n), store(squares, square, n);
}

}  // namespace

// `list` is the address of `count` AdamTensors in the host's memory; the tensor before it names their device.
// Threads share each large tensor.
void dense_adam(const Context& context, const float*, int64_t list, int64_t count, double beta1, double beta2,
                double epsilon) {
  const Adam adam(beta1, beta2, epsilon);
  for (int64_t number = 0; number < count; ++number) {
    const AdamTensor tensor = reinterpret_cast<const AdamTensor*>(list)[number];
    const Adam rule = adam.after((*tensor.steps)++, tensor.lr);
    parallel_for(context, tensor.size, 1 << 14, [=](int64_t begin, int64_t end) {
      for_each_vector(end - begin, [=](int64_t offset, int n) {
        const int64_t at = begin + offset;
        update(rule, tensor.weight + at, tensor.mean + at, tensor.square + at, n, load(tensor.grad + at, n));
      });
    });
  }
}
KG_EXPORT(dense_adam);

// table, means, squares: [rows, dim]; steps: [1], the number of steps before this one, which it counts.
// The gradients, and the threads' shares of them, are as in row_gradients.h.
void row_adam(const Context& context, float* table, float* means, float* squares, float* steps, const float* grads,
              const int64_t* ids, const int64_t* order, int64_t size, int64_t dim, double lr, double beta1,
              double beta2, double epsilon) {
  const Adam rule = Adam(beta1, beta2, epsilon).after((*steps)++, lr);
  const RowGradients rows{grads, ids, order, size, dim};
  rows.for_each(context, {table, means, squares},
                [=](int64_t at, int n, Vec grad) { update(rule, table + at, means + at, squares + at, n, grad); });
}
KG_EXPORT(row_adam);

}  // namespace kgdgl
