// What the certified decision values of the training rows say about a model.
#pragma once

#include <span>

#include "base/problems.hpp"

namespace kernreg {

// In one problem, variable v's row has the value (sums[v] + intercept) * scale.
struct Decision {
    Problem problem;
    std::span<const double> alpha, sums;
    double intercept, scale;

    // Before scaling, and positive on the side of the row's own sign.
    double margin_of(Index v) const { return problem.signs[v] * (sums[v] + intercept); }
};

struct Decisions {
    Problems problems;
    std::span<const double> alpha, sums, intercepts, scales;
    int threads;

    // Calls work(the decision of problem k, k) for all problems, side by side.
    template <class Work> void for_each(const Work &work) const {
        constexpr double nanoseconds_for_a_variable = 2;
        problems.for_each(nanoseconds_for_a_variable, threads, [&](Index k) {
            work(Decision{problems[k], problems.part(alpha, k), problems.part(sums, k),
                          intercepts[k], scales[k]},
                 k);
        });
    }
};

struct Primal {
    double objective = 0; // |w|^2 / 2 + the sum of upper * slack, without infinite bounds.
    bool is_hinge = true; // Whether all of p is -1 and all bounds are finite, as that assumes.
};

// Fills each variable's slack and each problem's margin width 2 / |w|.
Primal measure_margins(const Decisions &decisions, std::span<double> slacks,
                       std::span<double> margins);

// A few training rows that are predicted, to check the model: one from each of as many equal
// stretches of the data.
struct Trial {
    Indices variable_rows; // Each variable's row of the data.
    Index data_rows;
    std::span<Index> rows;
    // For each variable: the part of its sum that a shift of the diagonal added. Predictions lack
    // it.
    std::span<const double> ridges;
};

// Chooses as trial rows those that violate the optimality conditions most. Fills each problem's
// largest violation, less its largest ridge. `margins` has each problem's rho, or 0.
void choose_trial_rows(const Decisions &decisions, std::span<const double> margins,
                       const Trial &trial, std::span<double> violations);

// Fills each problem's largest error in `predicted`, which has a column for each trial row. The
// rounding of the largest value is added, since both sides may have been rounded alike.
void measure_errors(const Decisions &decisions, const Trial &trial, View<const double> predicted,
                    std::span<double> errors);

} // namespace kernreg
