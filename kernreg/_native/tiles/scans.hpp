// Single passes over a dense table, which NumPy would make in several.
#pragma once

#include <cstdint>
#include <span>

#include "base/arrays.hpp"
#include "base/dispatch.hpp"

namespace kernreg {

template <Isa isa> bool are_finite(std::span<const double> values);

// mean = sum of shares[i] rows[i], and variance = sum of shares[i] (rows[i] - mean)^2.
template <Isa isa>
void find_moments(View<const double> rows, std::span<const double> shares, std::span<double> mean,
                  std::span<double> variance);

template <Isa isa> Index count_non_zeros(std::span<const double> values);

// Writes the CSR form. `values` and `features` have an entry for each non-zero.
template <Isa isa>
void compress(View<const double> rows, std::span<double> values, std::int32_t *features,
              std::span<Index> starts);

inline bool all_finite(std::span<const double> values) {
    return dispatch([&]<Isa isa> { return are_finite<isa>(values); });
}

} // namespace kernreg
