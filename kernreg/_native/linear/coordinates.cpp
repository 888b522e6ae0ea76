#include "linear/coordinates.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "base/threads.hpp"

namespace kernreg {
namespace {

// All that a step needs of one variable, side by side, since each visit lands somewhere else.
struct Variable {
    Index number, first, last;
    double sign, p, upper, curvature, alpha;
};

constexpr Index look_ahead = 2;

double dot(const SparseProblem &problem, const Variable &variable, std::span<const double> w) {
    std::array<double, 4> sums{}; // Apart, so that the additions overlap.
    Index k = variable.first;
    for (; k + 4 <= variable.last; k += 4) {
        for (Index lane = 0; lane < 4; ++lane) {
            sums[lane] += problem.values[k + lane] * w[problem.columns[k + lane]];
        }
    }
    for (; k < variable.last; ++k) {
        sums[0] += problem.values[k] * w[problem.columns[k]];
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

void prefetch(const SparseProblem &problem, const Variable &variable) {
    constexpr Index step = cache_line / sizeof(double);
    for (Index k = variable.first; k < std::min(variable.last, variable.first + 16 * step);
         k += step) {
        __builtin_prefetch(&problem.values[k]);
        __builtin_prefetch(&problem.columns[k]);
    }
}

// std::shuffle differs between standard libraries, and so would the model.
void shuffle(std::span<Variable> variables, std::mt19937_64 &random) {
    for (std::size_t left = variables.size(); left > 1; --left) {
        std::swap(variables[left - 1], variables[random() % left]);
    }
}

// Minimises along each variable in turn, and drops those whose gradient presses them to their
// bound by more than `stuck`. Returns the largest violation of the KKT conditions that it met.
double sweep(const SparseProblem &problem, const Iterate &at, std::vector<Variable> &active,
             double stuck) {
    const Index equalities = std::ssize(at.multipliers), count = std::ssize(active);
    const double penalty = equalities > 0 ? problem.penalty : 0;
    double worst = 0;
    Index kept = 0;
    for (Index i = 0; i < count; ++i) {
        prefetch(problem, active[std::min(i + look_ahead, count - 1)]);
        Variable variable = active[i];
        const Index group = equalities == 2 && variable.sign < 0 ? 1 : 0;
        const double level =
            equalities > 0 ? at.multipliers[group] + penalty * at.excesses[group] : 0;
        const double gradient =
            variable.sign * (problem.scale * dot(problem, variable, at.w) + level) + variable.p;
        const bool is_blocked =
            gradient > 0 ? variable.alpha == 0 : variable.alpha == variable.upper;
        if (is_blocked && std::abs(gradient) > stuck) {
            continue;
        }
        if (!is_blocked && gradient != 0) {
            worst = std::max(worst, std::abs(gradient));
            const double best = variable.alpha - gradient / (variable.curvature + penalty);
            const double alpha = std::clamp(best, 0.0, variable.upper);
            const double change = variable.sign * (alpha - variable.alpha);
            at.alpha[variable.number] = variable.alpha = alpha;
            for (Index k = variable.first; k < variable.last; ++k) {
                at.w[problem.columns[k]] += change * problem.values[k];
            }
            if (equalities > 0) {
                at.excesses[group] += change;
            }
        }
        active[kept++] = variable;
    }
    active.resize(kept);
    return worst;
}

} // namespace

Effort descend_by_coordinates(const SparseProblem &problem, const Iterate &at, double gap,
                              Effort most, std::uint64_t seed) {
    std::vector<Variable> active(at.alpha.size());
    for (Index i = 0; i < std::ssize(active); ++i) {
        const Index row = problem.rows[i];
        active[i] = {i,
                     problem.starts[row],
                     problem.starts[row + 1],
                     problem.signs[i],
                     problem.p[i],
                     problem.upper[i],
                     problem.curvatures[i],
                     at.alpha[i]};
    }
    std::mt19937_64 random(seed);
    Effort spent;
    double worst = std::numeric_limits<double>::infinity();
    while (2 * worst > gap && spent.sweeps < most.sweeps && spent.visits < most.visits) {
        checkpoint();
        shuffle(active, random);
        spent.sweeps += 1;
        spent.visits += std::ssize(active) + 1;
        worst = sweep(problem, at, active, worst / 2);
        for (std::size_t group = 0; group < at.multipliers.size(); ++group) {
            const double step = problem.penalty * at.excesses[group];
            at.multipliers[group] += step;
            worst = std::max(worst, std::abs(step));
        }
    }
    return spent;
}

} // namespace kernreg
