// Walking the CSR rows of a graph's messages, for compose_rows and its gradients.
//
// offsets: [rows + 1], from 0 to size. Work is cut into runs of `run` entries whatever the rows' lengths, so a hub is
// shared among threads. A row that crosses a cut leaves its pieces in partials [runs, 2, width] (0: the piece that
// continues a row, 1: the piece that begins one), and a second pass adds them in order. Nothing depends on the number
// of threads. Sums stay in registers, a tile of columns at a time.
#pragma once

#include "cpu/pages.h"
#include "cpu/pairs.h"
#include "cpu/parallel.h"

namespace kgdgl {

constexpr int kMaxRun = 1024;
constexpr int kAhead = 16;  // entries between a prefetch and its use

// One message: the vector that it brings.
template <class T>
struct Term {
  const T* vector;
  int32_t relation;
  float weight;
};

// `spans` spans of columns from `at` on. The last moves back, over columns already done, to fit the row; a narrow
// tile is a row that fills no span.
template <bool complex, int spans, bool narrow = false>
struct Tile {
  static constexpr int kSpans = spans;
  int64_t at, width;

  KG_HOST_DEVICE int64_t column(int span) const {
    return narrow ? 0 : span < spans - 1 ? at + span * kSpan : std::min(at + span * kSpan, width - kSpan);
  }

  template <class T>
  KG_HOST_DEVICE Pair<Vec> read(const T* row, int span) const {
    return load_pair<complex>(row + column(span), narrow ? int(width) : kSpan);
  }

  // For values that were read from elements of type T.
  template <class T>
  KG_HOST_DEVICE void write(float* row, int span, Pair<Vec> values) const {
    if constexpr (!narrow) return store_pair<complex, T>(row + column(span), values);
    float whole[kSpan];
    store_pair<complex, T>(whole, values);
    for_each_vector(width, [&](int64_t at, int count) { store(row + at, load(whole + at), count); });
  }

  template <class T>
  KG_HOST_DEVICE void prefetch(const T* row) const {
    for (int span = 0; span < spans; ++span)
      for (int line = 0; line < kSpan; line += 64 / sizeof(T)) __builtin_prefetch(row + column(span) + line);
  }

  // Calls body(relation, Σ weight · vector, Σ weight) for each stretch of terms that have one relation. φ is linear
  // in the vector, so a stretch needs its relation once.
  template <class T, class Body>
  KG_HOST_DEVICE void for_each_stretch(const Term<T>* term, const Term<T>* end, const T* relations, Body&& body) const {
    while (term < end) {
      const int64_t relation = term->relation;
      Pair<Vec> sums[spans] = {};
      float total = 0;
      prefetch(relations + term[kAhead / 4].relation * width);
      do {
        prefetch(term[kAhead].vector);
#pragma GCC unroll 4
        for (int span = 0; span < spans; ++span) sums[span] = sums[span] + term->weight * read(term->vector, span);
        total += term->weight;
      } while (++term < end && term->relation == relation);
      body(relation, sums, total);
    }
  }
};

// Calls body(tile) for the tiles that cover a row.
template <bool complex, class Body>
KG_HOST_DEVICE void for_each_tile(int64_t width, Body&& body) {
  constexpr int kMost = kLanes >= 8 ? 4 : 2;  // with AVX2 some sums spill, which costs less than more passes
  if (width < kSpan) return body(Tile<complex, 1, true>{0, width});
  for (int64_t at = 0; at < width; at += kMost * kSpan) {
    const int64_t spans = std::min<int64_t>(kMost, (width - at + kSpan - 1) / kSpan);
    if (spans == 1) body(Tile<complex, 1>{at, width});
    else if (spans == 2) body(Tile<complex, 2>{at, width});
    else if constexpr (kMost == 4) spans == 3 ? body(Tile<complex, 3>{at, width}) : body(Tile<complex, 4>{at, width});
  }
}

template <class T>
void write_row(T* to, const float* values, int64_t width) {
  for_each_vector(width, [&](int64_t at, int count) { store(to + at, load(values + at, count), count); });
}

template <class T>
struct MessageRuns {
  const int64_t* offsets;
  int64_t rows, size, width, run;
  float* partials;
  T* out;
  bool loops;  // whether `out` has a row for a loop after each two

  // One more than are full, so that empty rows at the very end have a run too.
  int64_t count() const {
    if (run < 1 || run > kMaxRun) throw std::invalid_argument("a run is 1 to 1024 entries");
    return size / run + 1;
  }

  // Calls sum(row, whether this piece begins it, terms, their end, where to write) for each piece of a run.
  // term_of(entry) gives a Term, which is left out if its weight is 0.
  template <class TermOf, class Sum>
  KG_HOST_DEVICE void sum_run(int64_t number, TermOf&& term_of, Sum&& sum) const {
    const int64_t begin = number * run, end = std::min(size, begin + run);
    Term<T> terms[kMaxRun + kAhead];
    int places[kMaxRun + 1], kept = 0;
    for (int64_t j = begin; j < end; ++j) terms[j - begin] = term_of(j);  // first, so that no place waits on a miss
    for (int i = 0; i < end - begin; ++i) kept += (terms[places[i] = kept] = terms[i]).weight != 0;
    places[end - begin] = kept;
    std::fill_n(terms + kept, kAhead, Term<T>{out, 0, 0});

    const int64_t first = row_from(begin);
    for (int64_t row = first - (offsets[first] > begin); row < rows && offsets[row] < begin + run; ++row) {
      const bool begins = row >= first, whole = begins && offsets[row + 1] <= end;
      float* into = partial(number, begins);
      if constexpr (std::is_same_v<T, float>) into = whole ? out_row(row) : into;
      const int64_t from = std::max(offsets[row], begin), to = std::min(offsets[row + 1], end);
      sum(row, begins, terms + places[from - begin], terms + places[to - begin], into);
      if (whole && !std::is_same_v<T, float>) write_row(out_row(row), into, width);
    }
  }

  // Finishes the rows that begin in one run and end in a later one.
  void join_pieces(const Context& context) const {
    parallel_for(context, size / run, rows_per_run(width), [&](int64_t begin, int64_t end) {
      for (int64_t number = begin; number < end; ++number) {
        const int64_t cut = (number + 1) * run, row = row_from(cut) - 1;
        if (offsets[row] < number * run || offsets[row + 1] <= cut) continue;
        float* total = partial(number, true);
        for (int64_t later = number + 1; later * run < offsets[row + 1]; ++later) {
          const float* piece = partial(later, false);
          for (int64_t column = 0; column < width; ++column) total[column] += piece[column];
        }
        write_row(out_row(row), total, width);
      }
    });
  }

  T* out_row(int64_t row) const { return out + row_of_slot(row, loops) * width; }

  float* partial(int64_t number, bool begins) const { return partials + (2 * number + begins) * width; }

  // The first row that begins at or after an entry.
  int64_t row_from(int64_t entry) const { return std::lower_bound(offsets, offsets + rows, entry) - offsets; }
};

}  // namespace kgdgl
