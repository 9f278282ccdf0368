// A recommender's first layer on trees that all users share, once its matrix has been applied to the table:
//
//   hidden[u, c] = f(bias + the sum of factor * table[row] over the terms that both/level.h gives node c for user u)
//
// Without queries, f is ReLU and out is hidden, [users, rows, dim]. With queries [dim, users], f is tanh and
// out [rows, users] is each user's query times their hidden vector. Vectors run along the users, and threads
// take runs of rows.
#include "cpu/lanes.h"
#include "cpu/transpose.h"

#include "both/level.h"

namespace kgdgl {
namespace {

struct Term {
  Vec factor;
  const float* values;
};

// Calls finish(first, sums) with the sums of `size` columns from `first`, which stay in registers.
template <int size, class Finish>
KG_HOST_DEVICE void add_up(const Term* term, const Term* end, const float* bias, int64_t first, Finish&& finish) {
  Vec sums[size];
  for (int i = 0; i < size; ++i) sums[i] = splat(bias[first + i]);
  for (; term < end; ++term)
    for (int i = 0; i < size; ++i) sums[i] += term->factor * term->values[first + i];
  finish(first, sums);
}

template <class Finish>
KG_HOST_DEVICE void for_each_sum(const Term* begin, const Term* end, const float* bias, int64_t dim, Finish&& finish) {
  int64_t column = 0;
  for (; column + 8 <= dim; column += 8) add_up<8>(begin, end, bias, column, finish);
  for (; column < dim; ++column) add_up<1>(begin, end, bias, column, finish);
}

}  // namespace

void shared_layer(const Context& context, const float* table, const float* bias, const float* weights,
                  const float* queries, const int32_t* own_rows, const int32_t* child_rows, const int32_t* relations,
                  const int32_t* parents, const int32_t* children, const int64_t* offsets, const int32_t* pairs,
                  int64_t rows, int64_t k, int64_t users, int64_t dim, float* out) {
  const Level level{own_rows, child_rows, relations, {parents, children, offsets, pairs, k}};
  parallel_for(context, rows, 16 + rows_per_run(users * dim), [&](int64_t begin, int64_t end) {
    std::vector<Term> terms(k + 1);
    std::vector<Vec> columns(dim + kLanes);  // the queries, or else the hidden vectors
    for_each_vector(users, [&](int64_t at, int count) {
      const auto weight = [&](int32_t relation) { return load(weights + relation * users + at, count); };
      for (int64_t column = 0; queries && column < dim; ++column) columns[column] = load(queries + column * users + at, count);
      for (int64_t row = begin; row < end; ++row) {
        Term *const first = terms.data(), *last = first;
        level.for_each_term(row, weight, [&](int32_t source, Vec factor) { *last++ = {factor, table + source * dim}; });
        if (queries) {
          Vec score{};
          for_each_sum(first, last, bias, dim, [&](int64_t column, auto& sums) __attribute__((always_inline)) {
            take_tanh(sums);
            Vec part{};
            for (Vec sum : sums) part += sum * columns[column++];
            score += part;
          });
          store(out + row * users + at, score, count);
        } else {
          for_each_sum(first, last, bias, dim, [&](int64_t column, auto& sums) __attribute__((always_inline)) {
            for (Vec sum : sums) columns[column++] = maximum(Vec{}, sum);
          });
          store_columns(columns.data(), dim, count, out + (at * rows + row) * dim, rows * dim);
        }
      }
    });
  });
}
KG_EXPORT(shared_layer);

}  // namespace kgdgl
