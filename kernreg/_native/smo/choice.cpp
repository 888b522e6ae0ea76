#include "smo/choice.hpp"

#include <algorithm>
#include <array>
#include <limits>

namespace kernreg::smo {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// Whether a variable is at a bound cannot be predicted, so it is looked up and not branched on.
constexpr std::array<double, 2> barred_unless{-infinity, 0};
constexpr std::uint32_t golden = 2654435769; // Its multiples are spread evenly modulo 2^32.

} // namespace

Extremes find_extremes(std::span<const double> scores, std::span<const State> states) {
    Extremes found{-infinity, infinity, 0, 0, 0};
    Index chosen = 0;
    for (Index k = 0; k < std::ssize(scores); ++k) {
        const double up = scores[k] + barred_unless[(states[k] & can_rise) != 0];
        const double down = scores[k] - barred_unless[(states[k] & can_fall) != 0];
        if (up > found.highest) [[unlikely]] {
            found.highest = up;
            found.top = k;
        }
        if (down < found.lowest) [[unlikely]] {
            found.lowest = down;
            found.bottom = k;
        }
        if ((states[k] & is_chosen) != 0) {
            found.level += scores[k];
            ++chosen;
        }
    }
    found.level = chosen > 0 ? found.level / double(chosen) : (found.highest + found.lowest) / 2;
    return found;
}

void Chooser::choose(std::span<const double> scores, std::span<State> states,
                     const Extremes &extremes, Index count, double eligible) {
    if (!(extremes.gap() > 0)) {
        return;
    }
    states[extremes.top] |= is_chosen;
    states[extremes.bottom] |= is_chosen;
    if (count >= 2) {
        // Neither side's worst violation may be 0, as it is the unit of the others.
        const double margin = extremes.gap() / 1024;
        const double level =
            std::min(std::max(extremes.level, extremes.lowest + margin), extremes.highest - margin);
        choose_side(scores, states, can_rise, level, extremes.highest, count / 2, eligible);
        choose_side(scores, states, can_fall, level, extremes.lowest, count / 2, eligible);
    }
    seed_ += static_cast<std::uint32_t>(scores.size());
}

// Takes the `count` of highest rank. That is a variable's violation over the worst one, or for an
// eligible variable a random number above 1.
void Chooser::choose_side(std::span<const double> scores, std::span<State> states, State side,
                          double level, double worst, Index count, double eligible) {
    candidates_.resize(2 * count);
    Index size = 0;
    float lowest_kept = -std::numeric_limits<float>::infinity();
    const auto keep_best = [&] {
        const auto first = candidates_.begin(), last = first + count - 1;
        std::ranges::nth_element(first, last, first + size, std::greater{}, &Candidate::rank);
        lowest_kept = last->rank;
        size = count;
    };
    const double unit = 1 / (worst - level);
    for (std::uint32_t k = 0; k < scores.size(); ++k) {
        const bool is_candidate = (states[k] & (side | is_chosen)) == side;
        const double violation = (scores[k] - level) * unit + barred_unless[is_candidate];
        const std::array<double, 2> ranks{violation, 1 + ((k + seed_) * golden) * 0x1p-32};
        const auto rank = static_cast<float>(ranks[violation > eligible]);
        candidates_[size] = {rank, k};
        size += rank > lowest_kept ? 1 : 0;
        if (size == 2 * count) {
            keep_best();
        }
    }
    if (size > count) {
        keep_best();
    }
    for (const Candidate &candidate : std::span(candidates_).first(size)) {
        states[candidate.position] |= is_chosen;
    }
}

} // namespace kernreg::smo
