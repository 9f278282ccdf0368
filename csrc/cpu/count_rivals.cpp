// Counts the columns that beat or tie each query's answer, known ones left out.
//
// scores: [queries, columns]; answers (a column each), better, tied: [queries].
// A thread takes whole rows: one vector pass counts every column, then the known ones are taken off.
// NaN on either side counts against the answer.
#include "core/known.h"
#include "cpu/parallel.h"

namespace kgdgl {

void count_rivals(const Context& context, const float* scores, const int32_t* answers, const int32_t* ids,
                  const int64_t* starts, const int64_t* ends, const int32_t* values, int64_t queries,
                  int64_t columns, int32_t* better, int32_t* tied) {
  const KnownColumns known{starts, ends, values, ids, columns};
  parallel_for(context, queries, rows_per_run(columns), [&](int64_t begin, int64_t end) {
    for (int64_t query = begin; query < end; ++query) {
      const float* row = scores + query * columns;
      const float bar = row[answers[query]];
      int32_t above = 0, level = 0;
      for (int64_t column = 0; column < columns; ++column) {
        above += !(row[column] <= bar);
        level += row[column] == bar;
      }
      auto take_off = [&](int64_t column) {
        above -= !(row[column] <= bar);
        level -= row[column] == bar;
      };
      take_off(answers[query]);
      known.for_each(query, [&](int64_t column) {
        if (column != answers[query]) take_off(column);
      });
      better[query] = above;
      tied[query] = level;
    }
  });
}
KG_EXPORT(count_rivals);

}  // namespace kgdgl
