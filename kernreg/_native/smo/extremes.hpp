// Where the variables of one group stand: their worst violations, and which are stuck at a bound.
#pragma once

#include <cstdint>
#include <span>

#include "base/arrays.hpp"
#include "base/dispatch.hpp"

namespace kernreg::smo {

// A variable's state is a set of these bits.
using State = std::int64_t; // As wide as a score, so that vectors of both have the same lanes.
constexpr State can_rise = 1, can_fall = 2, is_free = can_rise | can_fall, is_chosen = 4;

struct Extremes {
    double highest, lowest; // Of the scores that can rise, and of those that can fall.
    Index top, bottom;      // Where they are.
    double level;           // The likely multiplier. A score's distance from it is a violation.

    double gap() const { return highest - lowest; }

    // Whether a variable is at a bound, and its score holds it there by a margin. LIBSVM waits
    // until the score is beyond those of all partners, which is a margin of 1. Catching up with a
    // few wrong guesses costs less than that wait.
    template <class States, class Scores> auto is_stuck(States state, Scores score) const {
        constexpr double margin = 0.65;
        return ((state == can_rise) & (score < level + margin * (lowest - level))) |
               ((state == can_fall) & (score > level + margin * (highest - level)));
    }
};

// The variables that are chosen already should be free ones, since they give the level.
template <Isa isa>
Extremes find_extremes(std::span<const double> scores, std::span<const State> states);

template <Isa isa>
Index count_stuck(std::span<const double> scores, std::span<const State> states, Extremes extremes);

} // namespace kernreg::smo
