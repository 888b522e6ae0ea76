// Makes a point feasible, before a solver starts from it and before it is measured.
#pragma once

#include <span>

#include "base/dispatch.hpp"
#include "base/problems.hpp"

namespace kernreg {

// Puts `alpha` within its bounds, and on those that it misses by rounding. Then mends each group's
// sum: with the free variables if they have the room, and otherwise by emptying and then filling
// variables in order, which keeps the non-zeros few.
template <Isa isa> void restore(const Problem &problem, std::span<double> alpha);

} // namespace kernreg
