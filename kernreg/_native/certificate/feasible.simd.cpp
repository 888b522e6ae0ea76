#include "certificate/feasible.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/simd.hpp"

namespace kernreg {
namespace {

using namespace simd;
using V = Vector<double>;

constexpr double rounding = 1e-13; // As a share of the largest variable, or of their total.

void snap_to_bounds(const Problem &problem, std::span<double> alpha) {
    V sizes{};
    for_each_vector(
        problem.size(), [&](V value, V upper) { sizes = max(min(upper, value), sizes); }, alpha,
        problem.upper);
    const double largest = highest(sizes);
    for (Index v = 0; v < problem.size(); ++v) {
        const double upper = problem.upper[v], near = rounding * std::min(largest, upper);
        const double above_zero = alpha[v] <= near ? 0 : alpha[v];
        alpha[v] = alpha[v] >= upper - near ? upper : above_zero;
    }
}

// Lowers the group's sum of signs * a by `excess`: empties variables of that sign, then fills
// others.
void shift_in_order(const Problem &problem, Index group, double excess, double negligible,
                    std::span<double> alpha) {
    double left = std::abs(excess);
    for (const bool empties : {true, false}) {
        const double sign = (excess > 0) == empties ? 1 : -1;
        for (Index v = 0; v < problem.size() && left > negligible; ++v) {
            if (problem.signs[v] == sign && problem.group_of(v) == group) {
                const double bound = empties ? 0 : problem.upper[v];
                const double room = std::abs(bound - alpha[v]);
                alpha[v] = room <= left ? bound : alpha[v] + (empties ? -left : left);
                left -= room;
            }
        }
    }
}

void mend_sum(const Problem &problem, Index group, std::span<double> alpha) {
    const double other_sign = problem.other_sign(group);
    V signed_totals{}, totals{};
    const auto add = [&](V sign, V value) {
        signed_totals += sign == other_sign ? V{} : sign * value;
        totals += sign == other_sign ? V{} : value;
    };
    for_each_vector(problem.size(), add, problem.signs, alpha);
    const std::span<const double> b = problem.b;
    const double wanted = problem.groups() == 1 ? b[0] : (b[0] + (group == 0 ? b[1] : -b[1])) / 2;
    const double excess = sum(signed_totals) - wanted, total = sum(totals);
    // Any larger excess would be multiplied by an offset in the kernel.
    if (!(std::abs(excess) > std::numeric_limits<double>::epsilon() * total)) {
        return;
    }
    const auto room = [&](Index v) {
        return problem.group_of(v) == group ? std::min(alpha[v], problem.upper[v] - alpha[v]) : 0;
    };
    double all_room = 0, most_room = 0;
    Index roomiest = 0;
    for (Index v = 0; v < problem.size(); ++v) {
        all_room += room(v);
        if (room(v) > most_room) {
            most_room = room(v);
            roomiest = v;
        }
    }
    if (std::abs(excess) <= rounding * total && std::abs(excess) < most_room) {
        // Each variable that moves costs the certificate a column, so one takes mere rounding.
        alpha[roomiest] -= problem.signs[roomiest] * excess;
    } else if (all_room >= std::abs(excess)) {
        for (Index v = 0; v < problem.size(); ++v) {
            alpha[v] -= problem.signs[v] * room(v) * (excess / all_room);
        }
    } else {
        shift_in_order(problem, group, excess, rounding * total, alpha);
    }
}

} // namespace

template <Isa isa> void restore(const Problem &problem, std::span<double> alpha) {
    snap_to_bounds(problem, alpha);
    for (Index group = 0; group < problem.groups(); ++group) {
        mend_sum(problem, group, alpha);
    }
}

template void restore<target>(const Problem &, std::span<double>);

} // namespace kernreg
