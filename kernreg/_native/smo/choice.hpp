// Chooses the variables of a working set, from those of one group.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "smo/extremes.hpp"

namespace kernreg::smo {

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

    Index take_at_random(Side side, Index count, double eligible) const;
    void take_best(Side side, Index count);

    std::uint32_t seed_;
    std::vector<Candidate> candidates_;
};

} // namespace kernreg::smo
