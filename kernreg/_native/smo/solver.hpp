// Sequential minimal optimisation on blocks, which never forms the whole matrix.
//
// A round chooses a block of variables, solves for them with the others held fixed, and updates
// the scores by one product with the matrix.
#pragma once

#include <functional>
#include <span>

#include "base/problems.hpp"
#include "matrices/matrix.hpp"

namespace kernreg::smo {

struct Settings {
    const Matrix &matrix; // The rounds read this one, which may be in single precision.
    const Matrix &exact;  // The same in double precision, for the start and for Newton steps.
    double magnitude;     // The size of a large entry.
    bool single;          // Whether pair steps are in single precision.
    Index block_size;     // The most variables in a block, or 0 for the default.
    Index newton_size;    // The most free variables for which to take Newton steps.
    bool shrinking;
    int threads;
    // If set, it is called many times a second with the steps, the gap and the number of variables
    // that have changed, and returns whether to go on.
    std::function<bool(Index, double, Index)> watch;
};

// What the problems of a batch are to reach, and where their results go.
struct Work {
    // For each variable:
    Indices rows;                 // Of the matrix.
    std::span<const double> sums; // K * (signs * alpha) at the start; empty if it is not known.
    std::span<double> alpha;      // A feasible start, which becomes the answer.
    // For each problem:
    std::span<const double> tol;
    Indices most_steps;
    std::span<Index> steps;
    // Whether the rounds ended with the gap open: at a limit, in a stall, after an overflow, or
    // because the objective seems unbounded. A closed gap is no verdict, since the scores may be in
    // single precision, and those of shrunk variables out of date.
    std::span<bool> gave_up;
};

// Several problems are solved side by side. A single one spreads its products over the threads.
void solve(const Problems &problems, Work work, const Settings &settings);

} // namespace kernreg::smo
