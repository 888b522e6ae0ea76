// Dual coordinate descent on sparse rows (Hsieh, Chang, Lin, Keerthi and Sundararajan, 2008), with
// the equalities held by the method of multipliers.
#pragma once

#include <cstdint>
#include <span>

#include "base/arrays.hpp"

namespace kernreg {

// Minimise scale |w|^2 / 2 + p'a, where w = sum of signs[i] a[i] x[rows[i]], over 0 <= a <= upper.
// One equality fixes the sum of signs * a. Two fix that sum for each sign, the positive first.
struct SparseProblem {
    Indices starts; // The rows x, in CSR form.
    std::span<const std::int32_t> columns;
    std::span<const double> values;
    Indices rows;
    std::span<const double> signs, p, upper;
    std::span<const double> curvatures; // Q's diagonal.
    double scale = 1;
    double penalty = 1; // The weight of an equality's squared excess in the augmented Lagrangian.
};

struct Iterate {
    std::span<double> alpha, w;
    std::span<double> multipliers, excesses; // One of each for each equality.
};

struct Effort {
    Index sweeps = 0, visits = 0;
};

// Sweeps over the variables in random order, setting aside those that are stuck at a bound, until
// the KKT gap among the others is at most `gap` or a limit is met.
Effort descend_by_coordinates(const SparseProblem &problem, const Iterate &at, double gap,
                              Effort most, std::uint64_t seed);

} // namespace kernreg
