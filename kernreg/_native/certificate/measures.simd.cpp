#include "certificate/measures.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/simd.hpp"

namespace kernreg {
namespace {

using namespace simd;
using V = Vector<double>;

// A constraint counts as met within this share of the variables' total.
constexpr double feasible = 1e-9;

// One variable, or a vector of them.
template <class T> struct Variable {
    T sign, p, upper, alpha, gradient;

    T score() const { return -sign * gradient; }
    // How far sign * alpha can move either way.
    T room_up() const { return sign > 0 ? upper - alpha : alpha; }
    T room_down() const { return sign > 0 ? alpha : upper - alpha; }
};

struct Point {
    const Problem &problem;
    std::span<const double> alpha, gradient;

    Variable<double> operator[](Index v) const {
        return {problem.signs[v], problem.p[v], problem.upper[v], alpha[v], gradient[v]};
    }

    // A vector is filled up with variables that are fixed at 0, and so count for nothing.
    template <class Use> [[gnu::always_inline]] void for_each(const Use &use) const {
        for_each_vector(
            problem.size(), [&](auto... fields) { use(Variable<V>{fields...}); }, problem.signs,
            problem.p, problem.upper, alpha, gradient);
    }
};

GroupMeasures measure_group(const Point &point, Index group) {
    const double other_sign = point.problem.other_sign(group);
    V tops = broadcast(-infinity<double>), bottoms = broadcast(infinity<double>), free_scores{},
      free{};
    point.for_each([&](const Variable<V> &v) {
        const V up = v.sign == other_sign ? V{} : v.room_up();
        const V down = v.sign == other_sign ? V{} : v.room_down();
        tops = up > 0 ? max(v.score(), tops) : tops;
        bottoms = down > 0 ? min(v.score(), bottoms) : bottoms;
        free_scores += min(up, down) > 0 ? v.score() : V{};
        free += min(up, down) > 0 ? broadcast(1.0) : V{};
    });
    const double top = highest(tops), bottom = lowest(bottoms);
    if (point.problem.groups() == 0) {
        return {std::max(top, 0.0), std::min(bottom, 0.0), 0};
    }
    if (const double count = sum(free); count > 0) {
        return {top, bottom, sum(free_scores) / count};
    }
    const bool has_top = top > -infinity<double>, has_bottom = bottom < infinity<double>;
    const double ends = (has_top ? top : 0) + (has_bottom ? bottom : 0);
    return {top, bottom, has_top && has_bottom ? ends / 2 : ends};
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
            slope -= std::min(point[v].room_up(), widest);
        }
    }
    std::ranges::sort(members, {}, [&](Index v) { return point[v].score(); });
    for (const Index v : members) {
        slope += std::min(point[v].room_up(), widest) + std::min(point[v].room_down(), widest);
        if (slope >= 0 || v == members.back()) {
            return point[v].score();
        }
    }
    return 0;
}

// Primal minus dual. With the reduced gradient r = gradient + signs * multiplier, that is
//     the sum of a * r + upper * max(-r, 0).
// Where upper is infinite, a negative r breaks a hard margin. The primal point is then stretched
// by the least factor t that mends it: r becomes t (r - p) + p, and the gap gains
// (t - 1)^2 a'Qa / 2.
double duality_gap(const Point &point, std::array<double, 2> multipliers, double quadratic,
                   bool has_hard_margin) {
    const double if_positive = multipliers[0];
    const double if_negative = -multipliers[point.problem.groups() == 2 ? 1 : 0];
    const auto reduced = [=](const Variable<V> &v) {
        return v.gradient + (v.sign > 0 ? broadcast(if_positive) : broadcast(if_negative));
    };
    double stretch = 1;
    if (has_hard_margin) {
        V stretches = broadcast(1.0);
        point.for_each([&](const Variable<V> &v) {
            const V reach = reduced(v) - v.p;
            const V needed = reach > 0 ? -v.p / reach : broadcast(infinity<double>);
            const auto is_broken = (v.upper == infinity<double>)&(reduced(v) < 0);
            stretches = is_broken ? max(needed, stretches) : stretches;
        });
        stretch = highest(stretches);
    }
    if (stretch == infinity<double>) {
        return infinity<double>;
    }
    V gaps{};
    point.for_each([&](const Variable<V> &v) {
        const V r = reduced(v) + (stretch - 1) * (reduced(v) - v.p);
        gaps += v.alpha * r + (v.upper < infinity<double> ? v.upper : V{}) * ((abs(r) - r) / 2);
    });
    return std::max((stretch - 1) * (stretch - 1) * quadratic / 2 + sum(gaps), 0.0);
}

} // namespace

template <Isa isa>
Measures measure(const Problem &problem, std::span<const double> alpha,
                 std::span<const double> gradient, bool best_multipliers) {
    const Point point{problem, alpha, gradient};
    V linears{}, quadratics{}, squares{}, totals{}, signed_totals{}, excesses{}, uppers{};
    point.for_each([&](const Variable<V> &v) {
        linears += v.alpha * v.p;
        quadratics += v.alpha * (v.gradient - v.p);
        squares += v.alpha * v.alpha;
        totals += abs(v.alpha);
        signed_totals += v.sign * v.alpha;
        excesses = max(max(-v.alpha, v.alpha - v.upper), excesses);
        uppers = max(v.upper, uppers);
    });
    const double quadratic = sum(quadratics), total = sum(totals);
    const bool has_hard_margin = highest(uppers) == infinity<double>;
    double outside = highest(excesses);
    const std::array sums{sum(signed_totals), total};
    for (Index equality = 0; equality < problem.groups(); ++equality) {
        outside = std::max(outside, std::abs(sums[equality] - problem.b[equality]));
    }
    // Any value that is not finite has reached `quadratic`.
    const bool is_finite = std::isfinite(quadratic);

    Measures found{};
    std::array<double, 2> multipliers{};
    found.gap = is_finite ? 0 : infinity<double>;
    for (Index group = 0; group < std::max<Index>(problem.groups(), 1); ++group) {
        const GroupMeasures &own = found.groups[group] = measure_group(point, group);
        found.gap = std::max(found.gap, own.highest - own.lowest);
        multipliers[group] = own.multiplier;
    }
    found.duality_gap = duality_gap(point, multipliers, quadratic, has_hard_margin);
    if (best_multipliers && is_finite) {
        for (Index group = 0; group < problem.groups(); ++group) {
            multipliers[group] = best_multiplier(point, group, total);
        }
        found.duality_gap = std::min(found.duality_gap,
                                     duality_gap(point, multipliers, quadratic, has_hard_margin));
    }
    found.objective = 0.0 - (quadratic / 2 + sum(linears));
    found.norm = std::sqrt(sum(squares));
    found.infeasibility = outside - feasible * total;
    return found;
}

template Measures measure<target>(const Problem &, std::span<const double>, std::span<const double>,
                                  bool);

} // namespace kernreg
