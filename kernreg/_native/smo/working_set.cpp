#include "smo/working_set.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace kernreg::smo {
namespace {

struct Rounds {
    Index most;        // Variables in a block.
    Index whole_up_to; // So few active variables make one block.
    double new_share;  // Of the square root of all variables.
    double reduction;  // The share of the gap to which a block is solved.
};

// A block's cost grows with the square of its size, and should stay below that of the update.
// One from memory costs only the rows that steps use. With a factor, the update costs next to
// nothing, and it is the number of rounds that counts.
constexpr Rounds if_computed{1024, 384, 2.5, 0.25};
constexpr Rounds if_stored{1536, 1536, 4, 0.25};
constexpr Rounds if_factored{1024, 160, 2.5, 0.08};
// Later rounds would undo most steps beyond that reduction. So a block is solved further only if it
// holds all active variables, or all that there are.
constexpr double reduction_if_active = 0.03, reduction_if_all = 1e-5;
constexpr double kept_share = 0.625; // Of the most.
// Variables with this share of the worst violation may be chosen. With more free variables than
// are kept, most violate a little at any time, and a choice among all would seldom reach the worst.
constexpr double eligible = 0.1, eligible_if_crowded = 0.5;
// Shrinking has to set aside this share of the variables, and to save so many nanoseconds a round.
constexpr double least_shrunk_share = 0.2, least_saving = 1e4;

} // namespace

WorkingSet::WorkingSet(ActiveSet &active, const Settings &settings)
    : active_(active), settings_(settings), is_stored_(settings.matrix.in_memory({}, {})) {}

void WorkingSet::start(const Problem &problem) {
    const Index variables = problem.size();
    groups_ = problem.groups();
    const Rounds &unless_stored = settings_.matrix.cost > 0 ? if_computed : if_factored;
    const Rounds &rounds = is_stored_ ? if_stored : unless_stored;
    reduction_ = rounds.reduction;
    most_ = rounds.most;
    whole_up_to_ = rounds.whole_up_to;
    fewest_new_ = static_cast<Index>(rounds.new_share * std::sqrt(double(variables)));
    // Where a round costs a journey to other machines, fewer and larger ones pay, as far as the
    // client can compute their blocks alone.
    if (settings_.matrix.latency > 0) {
        most_ = std::clamp<Index>(variables / 20, 512, 4096);
        fewest_new_ = std::max<Index>(variables / 32, 1024);
    }
    if (settings_.block_size > 0) {
        most_ = settings_.block_size;
    }
    chooser_ = Chooser();
    ages_.assign(variables, 0);
    keep_free();
}

void WorkingSet::keep_free() {
    const std::span<const State> states = active_.states();
    positions_.resize(states.size());
    positions_.resize(
        list_where(positions_, [&](Index k) { return (states[k] & is_free) == is_free; }));
    keep_free_of_block();
}

void WorkingSet::keep_free_of_block() {
    const std::span<State> states = active_.states();
    const auto age = [&](Index position) -> std::int32_t & {
        return ages_[active_.variable(position)];
    };
    kept_ = 0;
    for (const Index position : positions_) {
        states[position] &= is_free;
        const bool stays = states[position] == is_free;
        age(position) = stays ? age(position) + 1 : 0;
        positions_[kept_] = position;
        kept_ += stays ? 1 : 0;
    }
    positions_.resize(kept_);
    if (const auto most_kept = static_cast<Index>(kept_share * double(most_)); kept_ > most_kept) {
        // Those that joined last stay.
        std::ranges::sort(positions_, {}, [&](Index at) { return std::pair(age(at), at); });
        for (; kept_ > most_kept; positions_.pop_back()) {
            age(positions_[--kept_]) = 0;
        }
    }
    for (const Index position : positions_) {
        states[position] |= is_chosen;
    }
}

double WorkingSet::find_gap() {
    double gap = 0;
    for (Index group = 0; group < groups_; ++group) {
        extremes_[group] = dispatch([&]<Isa isa> {
            return find_extremes<isa>(active_.scores(group), active_.states(group));
        });
        gap = std::max(gap, extremes_[group].gap());
    }
    return gap;
}

double WorkingSet::score_size() const {
    double size = 0;
    for (const Extremes &extremes : std::span(extremes_).first(groups_)) {
        size = std::max(size, extremes.gap() > 0 ? std::abs(extremes.level) : 0);
    }
    return size;
}

double WorkingSet::reduction() const {
    if (std::ssize(positions_) < active_.size()) {
        return reduction_;
    }
    return active_.is_shrunk() ? reduction_if_active : reduction_if_all;
}

Index WorkingSet::count_new() const {
    return std::min({std::max(fewest_new_, kept_ / 2), most_ / 2, most_ - kept_});
}

bool WorkingSet::shrinking_pays() const {
    double stuck = 0;
    for (Index group = 0; group < groups_; ++group) {
        stuck += double(dispatch([&]<Isa isa> {
            return count_stuck<isa>(active_.scores(group), active_.states(group), extremes_[group]);
        }));
    }
    const double saving = stuck * double(count_new()) * std::max(settings_.matrix.cost, 0.3);
    return stuck > least_shrunk_share * double(active_.size()) && saving > least_saving;
}

Indices WorkingSet::choose() {
    const Index whole_up_to =
        std::min(std::max(3 * (kept_ + count_new()) / 2, whole_up_to_), most_);
    if (active_.size() > whole_up_to && settings_.shrinking && shrinking_pays()) {
        active_.shrink(extremes_);
        find_gap();
    }
    positions_.resize(active_.size());
    if (active_.size() <= whole_up_to) {
        std::iota(positions_.begin(), positions_.end(), 0);
        return positions_;
    }
    const bool is_crowded = kept_ >= static_cast<Index>(kept_share * double(most_));
    for (Index group = 0; group < groups_; ++group) {
        // Each group's extreme pair is among its new variables.
        chooser_.choose(active_.scores(group), active_.states(group), extremes_[group],
                        count_new() / groups_ - 2, is_crowded ? eligible_if_crowded : eligible);
    }
    const std::span<const State> states = active_.states();
    positions_.resize(
        list_where(positions_, [&](Index k) { return (states[k] & is_chosen) != 0; }));
    return positions_;
}

} // namespace kernreg::smo
