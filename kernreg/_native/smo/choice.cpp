#include "smo/choice.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

namespace kernreg::smo {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// Whether a variable is at a bound cannot be predicted, so it is looked up and not branched on.
constexpr std::array<double, 2> barred_unless{-infinity, 0};

} // namespace

// The variables that could move in one direction.
struct Chooser::Side {
    std::span<const double> scores;
    std::span<State> states;
    State direction;
    double level, unit;

    // As a share of the side's worst; -infinity for a variable that cannot be chosen.
    double violation(Index k) const {
        const bool is_candidate = (states[k] & (direction | is_chosen)) == direction;
        return (scores[k] - level) * unit + barred_unless[is_candidate];
    }
};

void Chooser::choose(std::span<const double> scores, std::span<State> states,
                     const Extremes &extremes, Index count, double eligible) {
    if (!(extremes.gap() > 0)) {
        return;
    }
    states[extremes.top] |= is_chosen;
    states[extremes.bottom] |= is_chosen;
    const double level = extremes.level;
    for (const Side &side :
         {Side{scores, states, can_rise, level, 1 / (extremes.highest - level)},
          Side{scores, states, can_fall, level, 1 / (extremes.lowest - level)}}) {
        seed_ = seed_ * 1664525 + 1013904223;
        if (const Index missing = count / 2 - take_at_random(side, count / 2, eligible);
            missing > 0) {
            take_best(side, missing);
        }
    }
}

// Steps of the golden ratio visit the variables evenly. Returns how many were taken.
Index Chooser::take_at_random(Side side, Index count, double eligible) const {
    const Index size = std::ssize(side.scores);
    auto step = static_cast<Index>(0.618034 * double(size));
    while (std::gcd(step, size) != 1) {
        ++step;
    }
    Index taken = 0;
    for (Index visits = 0, k = seed_ % size; visits < size && taken < count; ++visits) {
        const auto is_taken = static_cast<Index>(side.violation(k) > eligible);
        side.states[k] |= is_taken * is_chosen;
        taken += is_taken;
        k += k + step < size ? step : step - size;
    }
    return taken;
}

void Chooser::take_best(Side side, Index count) {
    double lowest_kept = -infinity;
    const auto keep_best = [&] {
        std::ranges::nth_element(candidates_, candidates_.begin() + count - 1, std::greater{},
                                 &Candidate::violation);
        candidates_.resize(count);
        lowest_kept = candidates_.back().violation;
    };
    candidates_.clear();
    for (Index k = 0; k < std::ssize(side.scores); ++k) {
        if (const double violation = side.violation(k); violation > lowest_kept) {
            candidates_.push_back({violation, k});
            if (std::ssize(candidates_) == 3 * count) {
                keep_best();
            }
        }
    }
    if (std::ssize(candidates_) > count) {
        keep_best();
    }
    for (const Candidate &candidate : candidates_) {
        side.states[candidate.position] |= is_chosen;
    }
}

} // namespace kernreg::smo
