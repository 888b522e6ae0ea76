// The product of a problem's own part of a matrix with its variables, of which most are 0.
#pragma once

#include <algorithm>
#include <vector>

#include "matrices/matrix.hpp"

namespace kernreg {

// out = K[rows, rows] * weights
inline void own_product(const Matrix &matrix, Indices rows, std::span<const double> weights,
                        std::span<double> out, int threads) {
    std::vector<Index> columns(rows.size());
    std::vector<double> non_zeros(rows.size());
    std::size_t count = 0;
    for (std::size_t k = 0; k < rows.size(); ++k) {
        columns[count] = rows[k];
        non_zeros[count] = weights[k];
        count += weights[k] != 0 ? 1 : 0;
    }
    if (count == 0) {
        std::ranges::fill(out, 0);
        return;
    }
    matrix.product(rows, {columns.data(), count}, {non_zeros.data(), count}, out, threads);
}

} // namespace kernreg
