#include "smo/active_set.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

namespace kernreg::smo {

void ActiveSet::start(const Problem &problem, Indices rows, std::span<double> alpha,
                      std::span<const double> sums) {
    problem_ = problem;
    rows_ = rows;
    alpha_ = alpha;
    start_.assign(alpha.begin(), alpha.end());
    squared_distance_ = 0;
    changed_ = 0;
    product_.resize(problem.size());
    for (Index v = 0; v < problem.size(); ++v) {
        product_[v] = -problem.signs[v] * problem.p[v] - sums[v];
    }
    may_repeat_ = std::ranges::adjacent_find(rows, std::greater_equal()) != rows.end();
    by_sign_ = problem.groups() == 2 || is_stored_by_sign();
    activate_all(product_);
}

// A matrix for class pairs is stored class by class. A block in that order reads it in stretches.
bool ActiveSet::is_stored_by_sign() {
    std::vector<Index> &places = columns_;
    places.resize(problem_.size());
    if (!matrix_.in_memory(rows_, places)) {
        return false;
    }
    std::array<Index, 2> last{};
    Index breaks = 0;
    for (Index v = 0; v < problem_.size(); ++v) {
        breaks += std::exchange(last[problem_.signs[v] < 0], places[v]) + 1 != places[v];
    }
    return breaks <= 2;
}

void ActiveSet::activate_all(std::span<const double> scores) {
    // If they are ordered by sign, the negative variables come second.
    const auto list_part = [&](Index first, bool is_second) {
        variables_.resize(first + problem_.size());
        const auto is_listed = [problem = problem_, by_sign = by_sign_, is_second](Index v) {
            return (problem.upper[v] > 0) & ((by_sign & (problem.signs[v] < 0)) == is_second);
        };
        variables_.resize(first + list_where(std::span(variables_).subspan(first), is_listed));
    };
    list_part(0, false);
    split_ = size();
    if (by_sign_) {
        list_part(size(), true);
    }
    split_ = problem_.groups() == 2 ? split_ : size();
    scores_.resize(size());
    states_.resize(size());
    for (Index k = 0; k < size(); ++k) {
        scores_[k] = scores[variables_[k]];
        states_[k] = state_of(variables_[k]);
    }
    distinct_rows_.clear();
    shrunk_.clear();
    history_.clear();
}

State ActiveSet::state_of(Index variable) const {
    const int grows = alpha_[variable] < problem_.upper[variable], shrinks = alpha_[variable] > 0;
    const int is_negative = problem_.signs[variable] < 0;
    return static_cast<State>(grows << is_negative | shrinks << (1 - is_negative));
}

void ActiveSet::fill(Indices positions, Block &block) const {
    block.resize(std::ssize(positions));
    block.split = std::ranges::lower_bound(positions, split_) - positions.begin();
    for (Index k = 0; k < block.size(); ++k) {
        const Index v = variables_[positions[k]];
        const bool is_negative = problem_.signs[v] < 0; // Unpredictable, so nothing branches on it.
        const std::array bounds{-problem_.upper[v], 0.0, problem_.upper[v]};
        block.rows[k] = rows_[v];
        block.beta[k] = beta(v);
        block.scores[k] = scores_[positions[k]];
        block.low[k] = bounds[1 - int{is_negative}];
        block.high[k] = bounds[2 - int{is_negative}];
    }
}

void ActiveSet::move(Indices positions, const Block &block) {
    moved_.resize(block.size());
    moved_.resize(list_where(
        moved_, [&](Index k) { return block.beta[k] != beta(variables_[positions[k]]); }));
    columns_.resize(moved_.size());
    changes_.resize(moved_.size());
    for (Index m = 0; m < std::ssize(moved_); ++m) {
        const Index k = moved_[m], v = variables_[positions[k]];
        const double before = beta(v), after = std::abs(block.beta[k]);
        if (is_shrunk() && !is_in_history_[v]) {
            is_in_history_[v] = true;
            history_.push_back({v, before});
        }
        squared_distance_ += (after - alpha_[v]) * (after + alpha_[v] - 2 * start_[v]);
        changed_ += Index{after != start_[v]} - Index{alpha_[v] != start_[v]};
        alpha_[v] = after;
        states_[positions[k]] = state_of(v) | is_chosen;
        moved_[m] = positions[k];
        columns_[m] = rows_[v];
        changes_[m] = block.beta[k] - before;
    }
}

// Along a move d, the gain is d'(scores before + scores after) / 2.
double ActiveSet::update_scores() {
    const auto slope = [&] {
        return std::transform_reduce(moved_.begin(), moved_.end(), changes_.begin(), 0.0,
                                     std::plus{},
                                     [&](Index k, double change) { return scores_[k] * change; });
    };
    if (moved_.empty()) {
        return 0;
    }
    if (distinct_rows_.empty()) {
        find_distinct_rows(variables_);
    }
    const double before = slope();
    subtract_product(scores_);
    const double gain = std::max((before + slope()) / 2, 1e-300);
    return std::isfinite(std::reduce(product_.begin(), product_.end())) ? gain : NAN;
}

void ActiveSet::find_distinct_rows(Indices variables) {
    if (!may_repeat_) {
        distinct_rows_.resize(variables.size());
        std::ranges::transform(variables, distinct_rows_.begin(),
                               [&](Index v) { return rows_[v]; });
        return;
    }
    slot_of_row_.resize(matrix_.size, -1);
    distinct_rows_.clear();
    slots_.clear();
    for (const Index v : variables) {
        Index &slot = slot_of_row_[rows_[v]];
        if (slot < 0) {
            slot = std::ssize(distinct_rows_);
            distinct_rows_.push_back(rows_[v]);
        }
        slots_.push_back(slot);
    }
    for (const Index row : distinct_rows_) {
        slot_of_row_[row] = -1;
    }
}

// scores -= K[rows, columns_] * changes_, for the variables last given to `find_distinct_rows`.
void ActiveSet::subtract_product(std::span<double> scores) {
    product_.resize(distinct_rows_.size());
    matrix_.product(distinct_rows_, columns_, changes_, product_, threads_);
    for (Index k = 0; k < std::ssize(scores); ++k) {
        scores[k] -= product_[may_repeat_ ? slots_[k] : k];
    }
}

void ActiveSet::shrink(std::span<const Extremes> extremes) {
    Shrunk &aside = shrunk_.emplace_back();
    aside.history_size = std::ssize(history_);
    is_in_history_.assign(problem_.size(), false);
    aside.variables.resize(size());
    aside.scores.resize(size());
    // Which are stuck cannot be predicted, so each is written to both lists, and one moves on.
    Index kept = 0, kept_of_first_group = 0;
    for (Index group = 0; group < problem_.groups(); ++group) {
        const Extremes own = extremes[group];
        for (Index k = first_of(group), end = first_of(group + 1); k < end; ++k) {
            const bool stays = !own.is_stuck(states_[k], scores_[k]);
            aside.variables[k - kept] = variables_[kept] = variables_[k];
            aside.scores[k - kept] = scores_[kept] = scores_[k];
            states_[kept] = states_[k];
            kept += static_cast<Index>(stays);
        }
        kept_of_first_group = group == 0 ? kept : kept_of_first_group;
    }
    split_ = kept_of_first_group;
    aside.variables.resize(size() - kept);
    aside.scores.resize(size() - kept);
    variables_.resize(kept);
    scores_.resize(kept);
    states_.resize(kept);
    distinct_rows_.clear();
}

// Going back through the history gives each variable's net change since a shrinking. So one that
// has moved many times costs a single column.
bool ActiveSet::unshrink(const std::function<bool()> &may_go_on) {
    constexpr Index most_entries = Index{1} << 27; // Between two looks at the clock.
    std::vector<double> scores(problem_.size()), net_change(problem_.size());
    for (Index k = 0; k < size(); ++k) {
        scores[variables_[k]] = scores_[k];
    }
    for (Shrunk &aside : shrunk_ | std::views::reverse) {
        for (; std::ssize(history_) > aside.history_size; history_.pop_back()) {
            const auto [v, before] = history_.back();
            net_change[v] = beta(v) - before;
        }
        find_distinct_rows(aside.variables);
        for (Index v = 0; v < problem_.size();) {
            columns_.clear();
            changes_.clear();
            for (; v < problem_.size() &&
                   std::ssize(columns_) * std::ssize(distinct_rows_) < most_entries;
                 ++v) {
                if (net_change[v] != 0) {
                    columns_.push_back(rows_[v]);
                    changes_.push_back(net_change[v]);
                }
            }
            if (!may_go_on()) {
                return false;
            }
            if (!columns_.empty()) {
                subtract_product(aside.scores);
            }
        }
        for (Index k = 0; k < std::ssize(aside.variables); ++k) {
            scores[aside.variables[k]] = aside.scores[k];
        }
    }
    activate_all(scores);
    return true;
}

double ActiveSet::distance_moved() const { return std::sqrt(std::max(squared_distance_, 0.0)); }

// Variables that are set aside are at 0 or at a finite bound, and count for nothing along a ray.
bool ActiveSet::is_ray(double magnitude) const {
    double total = 0, bounded = 0, linear = 0, quadratic = 0;
    for (Index k = 0; k < size(); ++k) {
        const Index v = variables_[k];
        total += alpha_[v];
        bounded += std::isfinite(problem_.upper[v]) ? alpha_[v] : 0;
        linear += alpha_[v] * problem_.p[v];
        quadratic -= beta(v) * scores_[k] + alpha_[v] * problem_.p[v];
    }
    const auto is_negligible = [&](double b) { return std::abs(b) <= 1e-9 * total; };
    return linear < 0 && bounded <= 1e-6 * total &&
           std::ranges::all_of(problem_.b, is_negligible) &&
           quadratic <= 1e-14 * magnitude * total * total;
}

} // namespace kernreg::smo
