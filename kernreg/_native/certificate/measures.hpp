// How far a point is from the optimum. None of this code is shared with a solver.
#pragma once

#include <array>
#include <span>

#include "base/dispatch.hpp"
#include "base/problems.hpp"

namespace kernreg {

// A variable's score is -signs * gradient. At the optimum, a group's free variables all have the
// score of its multiplier, and no variable that can rise (in signs * a) has a higher score.
struct GroupMeasures {
    double highest;    // Of the scores whose variable can rise.
    double lowest;     // Of those whose variable can fall.
    double multiplier; // The mean score of the free variables, else the middle of its range.
};

struct Measures {
    // With no equality there is one group, whose multiplier is 0, and highest >= 0 >= lowest.
    std::array<GroupMeasures, 2> groups;
    double gap;       // The KKT gap: the largest highest - lowest, and at least 0.
    double objective; // -(a'Qa/2 + p'a)
    double duality_gap;
    double norm;          // Euclidean, of a.
    double infeasibility; // Above 0 if a constraint is not met.
};

// The duality gap is taken at the groups' multipliers, which are what a model's intercept is made
// of; or with `best_multipliers`, at those that make it least.
template <Isa isa>
Measures measure(const Problem &problem, std::span<const double> alpha,
                 std::span<const double> gradient, bool best_multipliers);

} // namespace kernreg
