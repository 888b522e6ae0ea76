// The products of problems' own parts of a matrix with their variables, of which most are 0.
#pragma once

#include "base/problems.hpp"
#include "matrices/matrix.hpp"

namespace kernreg {

// Problems that lack at most this share of the rows have solutions near each other, and so have
// most of their terms in common.
constexpr double few_left_out = 0.05;

// out = K[own, own] * weights, for the rows `own` of each problem. `runs` says where those lie.
void own_products(const Matrix &matrix, Runs runs, Indices rows, std::span<const double> weights,
                  std::span<double> out, int threads);

// out = K[rows, own] * weights, for each problem's run of `rows` and its run `own` of `columns`.
void products_at(const Matrix &matrix, Runs row_runs, Indices rows, Runs runs, Indices columns,
                 std::span<const double> weights, std::span<double> out, int threads);

} // namespace kernreg
