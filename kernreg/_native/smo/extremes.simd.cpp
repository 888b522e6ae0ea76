#include "smo/extremes.hpp"

#include <algorithm>

#include "base/simd.hpp"

namespace kernreg::smo {
namespace {

using namespace simd;
using V = Vector<double>;

// Calls use(scores, states) with vectors in their order. Lanes that are left over cannot move.
template <class Use>
[[gnu::always_inline]] inline void in_vectors(std::span<const double> scores,
                                              std::span<const State> states, const Use &use) {
    const Index size = std::ssize(scores), rest = size % lanes<double>;
    for (Index k = 0; k < size - rest; k += lanes<double>) {
        use(load(&scores[k]), load(&states[k]));
    }
    use(load_first(scores.last(rest).data(), rest), load_first(states.last(rest).data(), rest));
}

} // namespace

template <Isa isa>
Extremes find_extremes(std::span<const double> scores, std::span<const State> states) {
    Maximum<double> top, bottom;
    V chosen_scores{};
    Mask<double> chosen{};
    in_vectors(scores, states, [&](V score, Mask<double> state) {
        top.offer((state & can_rise) != 0 ? score : broadcast(-infinity<double>));
        bottom.offer((state & can_fall) != 0 ? -score : broadcast(-infinity<double>));
        chosen_scores += (state & is_chosen) != 0 ? score : V{};
        chosen += state & is_chosen;
    });
    Extremes found{top.value(), -bottom.value(), top.place(), bottom.place(), 0};
    const Index count = sum(chosen) / is_chosen;
    found.level =
        count > 0 ? sum(chosen_scores) / double(count) : (found.highest + found.lowest) / 2;
    // Neither side's worst violation may be 0, as it is the unit of the others.
    const double margin = found.gap() / 1024;
    found.level = std::min(std::max(found.level, found.lowest + margin), found.highest - margin);
    return found;
}

template <Isa isa>
Index count_stuck(std::span<const double> scores, std::span<const State> states,
                  Extremes extremes) {
    Mask<double> counts{};
    in_vectors(scores, states,
               [&](V score, Mask<double> state) { counts -= extremes.is_stuck(state, score); });
    return sum(counts);
}

template Extremes find_extremes<target>(std::span<const double>, std::span<const State>);
template Index count_stuck<target>(std::span<const double>, std::span<const State>, Extremes);

} // namespace kernreg::smo
