// The default recommender's scores from their terms. With g = shares[rows[i]], the graph's share in item i:
//
//   out[i, u] = direct[i, u] + g graph[i, u] + (g < 1 ? a logs[i, u] : b + offsets[i])
//
// direct, graph, out: [size, users]; logs: the same, or [size, 1] unless `dated`; shares: [sources]; rows, offsets (null
// for zeros): [size], where a row of -1 has g = 1; popularity: a and b. Lanes run along the users.
#pragma once

namespace kgdgl {

void mixed_scores(const Context& context, const float* direct, const float* graph, const float* shares,
                  const int32_t* rows, const float* logs, const float* popularity, const float* offsets, int64_t size,
                  int64_t users, int64_t, bool dated, float* out) {
  for_each_row(context, size, users, KG_BODY(Lanes lanes, int64_t item) {
    const float share = rows[item] < 0 ? 1.f : shares[rows[item]], slope = share < 1 ? popularity[0] : 0.f;
    const float bias = share < 1 ? (dated ? 0.f : slope * logs[item]) : popularity[1] + (offsets ? offsets[item] : 0.f);
    lanes.for_columns(users, [&](Column column) {
      const Real sum = column.of(direct + item * users) + share * column.of(graph + item * users) + bias;
      column.set(out + item * users, dated ? sum + slope * column.of(logs + item * users) : sum);
    });
  });
}
KG_EXPORT(mixed_scores);

// Each item gives its own term of the popularity's gradient.
void mixed_scores_backward(const Context& context, const float*, const float* graph, const float* shares,
                           const int32_t* rows, const float* logs, const float*, const float*, int64_t size,
                           int64_t users, int64_t sources, bool dated, const float*, const float* by_out,
                           float* by_direct, float* by_graph, float* by_shares, float* by_popularity) {
  for_each_row(context, size, users, KG_BODY(Lanes lanes, int64_t item) {
    const float share = rows[item] < 0 ? 1.f : shares[rows[item]];
    Real slopes{}, with_logs{};
    lanes.for_columns(users, [&](Column column) {
      const Real slope = column.of(by_out + item * users);
      if (by_direct) column.set(by_direct + item * users, slope);
      if (by_graph) column.set(by_graph + item * users, share * slope);
      slopes += slope, with_logs += slope * (dated ? column.of(logs + item * users) : splat(logs[item]));
    });
    const float by_bias = lanes.sum(share < 1 ? with_logs : slopes);
    if (by_popularity && lanes.first == 0)
      by_popularity[2 * item + (share >= 1)] = by_bias, by_popularity[2 * item + (share < 1)] = 0;
  });
  if (!by_shares) return;  // only the tuning of the prior asks
  clear(context, by_shares, sources);
  for_each_item(context, 1, size, users, KG_BODY(int64_t, int64_t item) {
    float sum = 0;
    for (int64_t cell = item * users; cell < (item + 1) * users; ++cell) sum += by_out[cell] * graph[cell];
    if (rows[item] >= 0) add_to(by_shares + rows[item], sum);
  });
}
KG_EXPORT(mixed_scores_backward);

}  // namespace kgdgl
