// Each user's vector with their own run of a table's rows, and its transpose, each user's weighted sum of such a run:
//
//   products[u, t] = users[u] . table[rows[u, t]]          sums[u] = the sum over t of weights[u, t] table[rows[u, t]]
//
// users, sums: [size, dim]; table: [sources, dim]; rows, products, weights: [size, run]. A row of -1 counts as zeros.
// Without `rows`, the runs are the table's rows in order.
#pragma once

namespace kgdgl {

KG_DEVICE float dot(Lanes lanes, const float* a, const float* b, int64_t dim) {
  Real total{};
  lanes.for_columns(dim, [&](Column column) { total += column.of(a) * column.of(b); });
  return lanes.sum(total);
}

void run_products(const Context& context, const float* users, const float* table, const int32_t* rows, int64_t size,
                  int64_t run, int64_t dim, int64_t, float* products) {
  for_each_row(context, size * run, dim, KG_BODY(Lanes lanes, int64_t slot) {
    const int64_t row = rows ? rows[slot] : slot;
    const float product = row < 0 ? 0.f : dot(lanes, users + slot / run * dim, table + row * dim, dim);
    if (lanes.first == 0) products[slot] = product;
  });
}
KG_EXPORT(run_products);

void run_sums(const Context& context, const float* weights, const float* table, const int32_t* rows, int64_t size,
              int64_t run, int64_t dim, int64_t, float* sums) {
  for_each_row(context, size, run * dim, KG_BODY(Lanes lanes, int64_t user) {
    lanes.for_columns(dim, [&](Column column) {
      Real sum{};
      for (int64_t slot = user * run; slot < (user + 1) * run; ++slot)
        if (const int64_t row = rows ? rows[slot] : slot; row >= 0) sum += weights[slot] * column.of(table + row * dim);
      column.set(sums + user * dim, sum);
    });
  });
}
KG_EXPORT(run_sums);

// The table's gradient for either: weights[u, t] vectors[u] goes to its row rows[u, t].
inline void spread_runs(const Context& context, const float* weights, const float* vectors, const int32_t* rows,
                        int64_t size, int64_t run, int64_t dim, int64_t sources, float* by_table) {
  if (!rows)
    return for_each_row(context, size * run, dim, KG_BODY(Lanes lanes, int64_t slot) {
      const float* vector = vectors + slot / run * dim;
      lanes.for_columns(dim, [&](Column column) { column.set(by_table + slot * dim, weights[slot] * column.of(vector)); });
    });
  clear(context, by_table, sources * dim);
  for_each_cell(context, size, dim, KG_BODY(int64_t user, Column column) {
    const Real vector = column.of(vectors + user * dim);
    for (int64_t slot = user * run; slot < (user + 1) * run; ++slot)
      if (rows[slot] >= 0) column.add(by_table + rows[slot] * dim, weights[slot] * vector);
  });
}

void run_products_backward(const Context& context, const float* users, const float* table, const int32_t* rows,
                           int64_t size, int64_t run, int64_t dim, int64_t sources, const float*,
                           const float* by_products, float* by_users, float* by_table) {
  if (by_users) run_sums(context, by_products, table, rows, size, run, dim, sources, by_users);
  if (by_table) spread_runs(context, by_products, users, rows, size, run, dim, sources, by_table);
}
KG_EXPORT(run_products_backward);

void run_sums_backward(const Context& context, const float* weights, const float* table, const int32_t* rows,
                       int64_t size, int64_t run, int64_t dim, int64_t sources, const float*, const float* by_sums,
                       float* by_weights, float* by_table) {
  if (by_weights) run_products(context, by_sums, table, rows, size, run, dim, sources, by_weights);
  if (by_table) spread_runs(context, weights, by_sums, rows, size, run, dim, sources, by_table);
}
KG_EXPORT(run_sums_backward);

}  // namespace kgdgl
