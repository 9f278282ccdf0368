// The papers' layers on trees that all users share, with ReLU inside and tanh last, and each root's product with each
// user's query. The first layer's matrix has been applied to the table.
//
// A tree has `inner` nodes above its leaves, in breadth-first order; both/level.h says how each joins its children.
// table: [sources, dim]; matrices: [layers - 1, parts * dim, dim], with two parts where a node's own vector has a
// matrix apart; biases: [layers, dim]; weights: [num_relations, users]; queries: [dim, users]; out: [trees, users].
// Vectors run along the users, and threads take runs of trees. A tree's hidden vectors never leave the cache.
#include "cpu/lanes.h"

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

template <int size, class Finish>
KG_HOST_DEVICE void for_each_sum(const Term* begin, const Term* end, const float* bias, int64_t dim, Finish&& finish) {
  int64_t column = 0;
  for (; column + size <= dim; column += size) add_up<size>(begin, end, bias, column, finish);
  for (; column < dim; ++column) add_up<1>(begin, end, bias, column, finish);
}

// hidden = ReLU(bias + the terms).
void rectify(const Term* begin, const Term* end, const float* bias, int64_t dim, Vec* hidden) {
  for_each_sum<kLanes == 16 ? 16 : 8>(begin, end, bias, dim, [&](int64_t column, auto& sums) __attribute__((always_inline)) {
    for (Vec sum : sums) hidden[column++] = maximum(Vec{}, sum);
  });
}

// queries . tanh(bias + the terms).
Vec score(const Term* begin, const Term* end, const float* bias, int64_t dim, const Vec* queries) {
  Vec total{};
  for_each_sum<8>(begin, end, bias, dim, [&](int64_t column, auto& sums) __attribute__((always_inline)) {
    if constexpr (kLanes == 16) {
      take_tanh(sums);
      Vec part{};
      for (Vec sum : sums) part += sum * queries[column++];
      total += part;
    } else {  // with 16 registers, tanh of several vectors together would spill
      for (Vec sum : sums) {
        Vec alone[] = {sum};
        take_tanh(alone);
        total += alone[0] * queries[column++];
      }
    }
  });
  return total;
}

// Adds a term to [begin, end), or to the one that has its values: a node of low degree repeats its neighbours.
KG_HOST_DEVICE void add_term(Term* begin, Term*& end, Term term) {
  for (Term* other = std::max(begin, end - 8); other < end; ++other)
    if (other->values == term.values) return void(other->factor += term.factor);
  *end++ = term;
}

}  // namespace

void shared_layers(const Context& context, const float* table, const float* matrices, const float* biases,
                   const float* weights, const float* queries, const int32_t* own_rows, const int32_t* rows,
                   const int32_t* relations, const int32_t* parents, const int32_t* children, const int64_t* offsets,
                   const int32_t* pairs, int64_t trees, int64_t inner, int64_t k, int64_t layers, int64_t parts,
                   int64_t users, int64_t dim, float* out) {
  const Level level{own_rows, rows, relations, {parents, children, offsets, pairs, k}};
  parallel_for(context, trees, 1 + 16 / inner + rows_per_run(inner * users * dim), [&](int64_t begin, int64_t end) {
    std::vector<Term> terms(std::max(k + 1, parts * dim));
    std::vector<Vec> columns(dim), hidden(inner * dim), factors(inner * (k + 1));
    Term* const first = terms.data();
    for_each_vector(users, [&](int64_t at, int count) {
      const auto weight = [&](int32_t relation) { return load(weights + relation * users + at, count); };
      for (int64_t column = 0; column < dim; ++column) columns[column] = load(queries + column * users + at, count);
      for (int64_t tree = begin; tree < end; ++tree) {
        // A node's last step in a layer, once its terms end at `last`.
        const auto finish = [&](int64_t layer, int64_t node, const Term* last) {
          if (layer + 1 < layers) return rectify(first, last, biases + layer * dim, dim, &hidden[node * dim]);
          store(out + tree * users + at, score(first, last, biases + layer * dim, dim, columns.data()), count);
        };
        for (int64_t node = 0; node < inner; ++node) {
          Term* last = first;
          Vec* own = &factors[node * (k + 1)];
          if (layers > 1) std::fill_n(own, k + 1, Vec{});
          level.for_each_term(tree * inner + node, weight, [&](int64_t place, int32_t source, Vec factor) {
            own[place] = factor;
            add_term(first, last, {factor, table + source * dim});
          });
          finish(0, node, last);
        }
        for (int64_t layer = 1, size = (inner - 1) / k; layer < layers; ++layer, size = (size - 1) / k)
          for (int64_t node = 0; node < size; ++node) {
            const float* matrix = matrices + (layer - 1) * parts * dim * dim;
            const Vec *own = &factors[node * (k + 1)], *below = &hidden[(node * k + 1) * dim];
            for (int64_t column = 0; column < dim; ++column) {
              const Vec alone = own[0] * hidden[node * dim + column];
              Vec sum = parts == 1 ? alone : Vec{};
              for (int64_t child = 0; child < k; ++child) sum += own[1 + child] * below[child * dim + column];
              first[column] = {alone, matrix + column * dim};
              first[(parts - 1) * dim + column] = {sum, matrix + ((parts - 1) * dim + column) * dim};
            }
            finish(layer, node, first + parts * dim);
          }
      }
    });
  });
}
KG_EXPORT(shared_layers);

}  // namespace kgdgl
