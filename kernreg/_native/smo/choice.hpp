// Chooses the variables of a working set, from those of one group.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/arrays.hpp"

namespace kernreg::smo {

// A variable's state is a set of these bits.
using State = std::uint16_t; // Not a byte, which the compiler must assume to alias anything.
constexpr State can_rise = 1, can_fall = 2, is_free = can_rise | can_fall, is_chosen = 4;

struct Extremes {
    double highest, lowest; // Of the scores that can rise, and of those that can fall.
    Index top, bottom;      // Where they are.
    double level;           // The likely multiplier. A score's distance from it is a violation.

    double gap() const { return highest - lowest; }
};

// The variables that are chosen already should be free ones, since they give the level.
Extremes find_extremes(std::span<const double> scores, std::span<const State> states);

class Chooser {
  public:
    explicit Chooser(std::uint32_t seed = 0) : seed_(seed) {}

    // Marks as chosen the extreme pair, and up to `count` more variables, half from either side.
    //
    // The worst violators are often neighbours, so that mending a few mends them all. The choice
    // is therefore at random among those whose violation is at least `eligible` times the worst.
    // Where those are too few, the next best are added.
    void choose(std::span<const double> scores, std::span<State> states, const Extremes &extremes,
                Index count, double eligible);

  private:
    struct Side;
    struct Candidate {
        double violation;
        Index position;
    };

    Index take_at_random(const Side &side, Index count, double eligible) const;
    void take_best(const Side &side, Index count);

    std::uint32_t seed_;
    std::vector<Candidate> candidates_;
};

} // namespace kernreg::smo
