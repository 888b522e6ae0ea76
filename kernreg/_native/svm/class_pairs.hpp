// Loops over the pairs of classes i < j, which come in scikit-learn's order: (0, 1), (0, 2), ...
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/arrays.hpp"
#include "base/dispatch.hpp"

namespace kernreg {

constexpr Index count_pairs(Index classes) { return classes * (classes - 1) / 2; }

// The variables of all pairs, end to end: pair k has those from edges[k] to edges[k + 1].
template <class Integer, class Real> struct PairsOf {
    std::span<Integer> edges, rows;
    std::span<Real> signs; // +1 for class j, and -1 for class i.
};
using Pairs = PairsOf<const Index, const double>;

// Lists each pair's rows in rising order. `by_class` has the rows class by class, each rising.
void list_pairs(Indices by_class, Indices class_sizes, PairsOf<Index, double> pairs);

// The variables whose coefficient is not 0, in rising order.
std::vector<Index> find_nonzero(std::span<const double> coefficients);

// The rows that have a coefficient in any pair, class by class. Adds their numbers to `sizes`.
std::vector<Index> find_support(Indices rows, Indices nonzero, Indices labels,
                                std::span<std::int32_t> sizes);

// The coefficient table has a column for each support vector, class by class, and classes - 1 rows.
// Pair (i, j) keeps those of class i in row j - 1, and those of class j in row i.

// Writes each variable's coefficient into a table of zeros.
void fill_table(Pairs pairs, std::span<const double> coefficients, Indices nonzero, Indices support,
                Index classes, View<double> table);

// out[pair] += the sum over the pair's support vectors s of coefficient * terms[s].
void add_by_pair(View<const double> table, std::span<const std::int32_t> class_sizes,
                 View<const double> terms, View<double> out);

// out += the sum of weights[s] * rows[s], which is the inner loop of `add_by_pair`.
template <Isa isa>
void add_weighted_rows(std::span<const double> weights, View<const double> rows, double *out);

// `values` has a row for each pair, where a positive value speaks for class i. The other two have
// a row for each class: `votes` counts its wins, and `confidence`, unless its rows are empty, sums
// the values in its favour.
void add_votes(View<const double> values, Index classes, View<double> votes,
               View<double> confidence);

// From each pair's probability r[i][j] of class i, the class probabilities p that minimise the sum
// of (r[j][i] p[i] - r[i][j] p[j])^2 (Wu, Lin and Weng, 2004). As in LIBSVM, the classes are
// improved one by one, here in `order`, and the stopping rule is loose. Each row of `shares`
// gives one of `out`.
void couple(View<const double> shares, Index rows, Indices order, View<double> out);

} // namespace kernreg
