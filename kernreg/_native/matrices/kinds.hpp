// The kinds of matrix that the core has. Each refers to its arguments, which must outlive it.
#pragma once

#include <functional>
#include <memory>

#include "base/timer.hpp"
#include "matrices/matrix.hpp"
#include "matrices/rows.hpp"
#include "tiles/program.hpp"
#include "tiles/table.hpp"

namespace kernreg {

using MatrixPointer = std::unique_ptr<Matrix>;

// Values in memory. `Values` is View<const float>, View<const double> or SplitView.
template <class Values> MatrixPointer stored_matrix(Values values, Index size);

// A program's values for the given rows of a table. In double precision it calls `refuse`, which
// throws, with the first of the table's rows that has a value that is not finite.
MatrixPointer computed_matrix(const Program &program, Side samples, Timer &timer,
                              std::function<void(Index)> refuse);

// factor diag(signs) factor', for a dense factor.
MatrixPointer factored_matrix(const Table &factor, std::span<const double> signs);

// base[index, index]. If the index `repeats` some rows, a product still computes each once.
MatrixPointer indexed_matrix(const Matrix &base, Indices index, bool repeats);

// base + diag(shift)
MatrixPointer shifted_matrix(const Matrix &base, std::span<const double> shift);

// The base, which is not empty, with one more row and column of zeros.
MatrixPointer padded_matrix(const Matrix &base);

// The base, of which the `capacity` rows that products used last are kept in T.
template <class T> MatrixPointer cached_matrix(const Matrix &base, Index capacity);

} // namespace kernreg
