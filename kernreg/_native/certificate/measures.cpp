#include "certificate/measures.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace kernreg {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// A constraint counts as met within this share of the variables' total.
constexpr double feasible = 1e-9;

struct Point {
    const Problem &problem;
    std::span<const double> alpha, gradient;

    double score(Index v) const { return -problem.signs[v] * gradient[v]; }

    // How far signs * a can move either way.
    double room_up(Index v) const { return room(v)[problem.signs[v] > 0 ? 1 : 0]; }
    double room_down(Index v) const { return room(v)[problem.signs[v] > 0 ? 0 : 1]; }
    std::array<double, 2> room(Index v) const { return {alpha[v], problem.upper[v] - alpha[v]}; }
};

GroupMeasures measure_group(const Point &point, Index group) {
    // Whether a variable is at a bound cannot be predicted, so it is looked up and not branched on.
    static constexpr std::array<double, 2> barred_unless{infinity, 0};
    double highest = -infinity, lowest = infinity, free_scores = 0, free = 0;
    for (Index v = 0; v < point.problem.size(); ++v) {
        const bool is_member = point.problem.group_of(v) == group;
        const bool rises = is_member & (point.room_up(v) > 0);
        const bool falls = is_member & (point.room_down(v) > 0);
        highest = std::max(highest, point.score(v) - barred_unless[rises]);
        lowest = std::min(lowest, point.score(v) + barred_unless[falls]);
        free_scores += point.score(v) * double(rises & falls);
        free += double(rises & falls);
    }
    if (point.problem.groups() == 0) {
        return {std::max(highest, 0.0), std::min(lowest, 0.0), 0};
    }
    if (free > 0) {
        return {highest, lowest, free_scores / free};
    }
    const bool has_top = highest > -infinity, has_bottom = lowest < infinity;
    const double ends = (has_top ? highest : 0) + (has_bottom ? lowest : 0);
    return {highest, lowest, has_top && has_bottom ? ends / 2 : ends};
}

// As a function of a group's multiplier m, the duality gap is
//     the sum of room_up * max(score - m, 0) + room_down * max(m - score, 0),
// which is least at a weighted median of the scores. `total` is the sum of the variables.
double best_multiplier(const Point &point, Index group, double total) {
    const double widest = 1e6 * total; // Stands in for an infinite room.
    std::vector<Index> members;
    double slope = 0;
    for (Index v = 0; v < point.problem.size(); ++v) {
        if (point.problem.group_of(v) == group) {
            members.push_back(v);
            slope -= std::min(point.room_up(v), widest);
        }
    }
    std::ranges::sort(members, {}, [&](Index v) { return point.score(v); });
    for (const Index v : members) {
        slope += std::min(point.room_up(v), widest) + std::min(point.room_down(v), widest);
        if (slope >= 0 || v == members.back()) {
            return point.score(v);
        }
    }
    return 0;
}

// Primal minus dual. With the reduced gradient r = gradient + signs * multiplier, that is
//     the sum of a * r + upper * max(-r, 0).
// Where upper is infinite, a negative r breaks a hard margin. The primal point is then stretched
// by the least factor t that mends it: r becomes t (r - p) + p, and the gap gains (t - 1)^2 a'Qa
// / 2.
double duality_gap(const Point &point, std::array<double, 2> multipliers, double quadratic) {
    const Problem &problem = point.problem;
    const auto reduced = [&](Index v) {
        return point.gradient[v] + problem.signs[v] * multipliers[problem.group_of(v)];
    };
    double stretch = 1;
    for (Index v = 0; v < problem.size(); ++v) {
        if (problem.upper[v] == infinity && reduced(v) < 0) {
            const double reach = reduced(v) - problem.p[v];
            if (!(reach > 0)) {
                return infinity;
            }
            stretch = std::max(stretch, -problem.p[v] / reach);
        }
    }
    double gap = (stretch - 1) * (stretch - 1) * quadratic / 2;
    for (Index v = 0; v < problem.size(); ++v) {
        const double r = reduced(v) + (stretch - 1) * (reduced(v) - problem.p[v]);
        const double upper = problem.upper[v] < infinity ? problem.upper[v] : 0;
        gap += point.alpha[v] * r + upper * ((std::abs(r) - r) / 2);
    }
    return std::max(gap, 0.0);
}

} // namespace

Measures measure(const Problem &problem, std::span<const double> alpha,
                 std::span<const double> gradient, bool best_multipliers) {
    double linear = 0, quadratic = 0, squares = 0, total = 0, signed_total = 0, outside = 0;
    for (Index v = 0; v < problem.size(); ++v) {
        linear += alpha[v] * problem.p[v];
        quadratic += alpha[v] * (gradient[v] - problem.p[v]);
        squares += alpha[v] * alpha[v];
        total += std::abs(alpha[v]);
        signed_total += problem.signs[v] * alpha[v];
        outside = std::max(outside, std::max(-alpha[v], alpha[v] - problem.upper[v]));
    }
    const std::array sums{signed_total, total};
    for (Index equality = 0; equality < problem.groups(); ++equality) {
        outside = std::max(outside, std::abs(sums[equality] - problem.b[equality]));
    }
    // Any value that is not finite has reached `quadratic`.
    const bool is_finite = std::isfinite(quadratic);

    const Point point{problem, alpha, gradient};
    Measures found{};
    std::array<double, 2> multipliers{};
    found.gap = is_finite ? 0 : infinity;
    for (Index group = 0; group < std::max<Index>(problem.groups(), 1); ++group) {
        const GroupMeasures &own = found.groups[group] = measure_group(point, group);
        found.gap = std::max(found.gap, own.highest - own.lowest);
        multipliers[group] = own.multiplier;
    }
    found.duality_gap = duality_gap(point, multipliers, quadratic);
    if (best_multipliers && is_finite) {
        for (Index group = 0; group < problem.groups(); ++group) {
            multipliers[group] = best_multiplier(point, group, total);
        }
        found.duality_gap = std::min(found.duality_gap, duality_gap(point, multipliers, quadratic));
    }
    found.objective = 0.0 - (quadratic / 2 + linear);
    found.norm = std::sqrt(squares);
    found.infeasibility = outside - feasible * total;
    return found;
}

} // namespace kernreg
