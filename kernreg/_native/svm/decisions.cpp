#include "svm/decisions.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

namespace kernreg {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

} // namespace

Primal measure_margins(const Decisions &decisions, std::span<double> slacks,
                       std::span<double> margins) {
    const auto &[problems, alpha, sums, intercepts, scales] = decisions;
    Primal primal;
    for (Index k = 0; k < problems.size(); ++k) {
        double squared_norm = 0, loss = 0;
        for (Index v = problems.edges[k]; v < problems.edges[k + 1]; ++v) {
            const double shortfall = 1 - problems.signs[v] * (sums[v] + intercepts[k]) * scales[k];
            slacks[v] = (shortfall + std::abs(shortfall)) / 2;
            squared_norm += problems.signs[v] * alpha[v] * sums[v];
            loss += problems.upper[v] < infinity ? problems.upper[v] * slacks[v] : 0;
            primal.is_hinge &= problems.p[v] == -1 && problems.upper[v] < infinity;
        }
        squared_norm *= scales[k] * scales[k];
        margins[k] = 2 / std::sqrt(squared_norm);
        primal.objective += squared_norm / 2 + loss;
    }
    return primal;
}

void choose_trial_rows(const Decisions &decisions, std::span<const double> margins,
                       const Trial &trial, std::span<double> violations) {
    const auto &[problems, alpha, sums, intercepts, scales] = decisions;
    std::vector<double> worst(trial.rows.size(), -infinity);
    std::ranges::fill(trial.rows, 0);
    for (Index k = 0; k < problems.size(); ++k) {
        double largest = 0, ridge = 0;
        for (Index v = problems.edges[k]; v < problems.edges[k + 1]; ++v) {
            const double value = problems.signs[v] * (sums[v] + intercepts[k]);
            const double slope = (value + problems.p[v] - margins[k]) * scales[k];
            // At 0, between the bounds, and at the upper bound.
            const std::array by_place{-slope, std::abs(slope), slope};
            const double violation =
                by_place[int(alpha[v] > 0) + int(alpha[v] >= problems.upper[v])];
            largest = std::max(largest, violation);
            ridge = std::max(ridge, std::abs(trial.ridges[v]) * scales[k]);
            if (const Index stretch = trial.stretch_of(v); violation > worst[stretch]) {
                worst[stretch] = violation;
                trial.rows[stretch] = trial.variable_rows[v];
            }
        }
        violations[k] = largest - ridge; // A one-class boundary leaves the shift out on purpose.
    }
}

void measure_errors(const Decisions &decisions, const Trial &trial, View<const double> predicted,
                    std::span<double> errors) {
    const auto &[problems, alpha, sums, intercepts, scales] = decisions;
    for (Index k = 0; k < problems.size(); ++k) {
        double worst = 0, largest_sum = 0;
        for (Index v = problems.edges[k]; v < problems.edges[k + 1]; ++v) {
            largest_sum = std::max(largest_sum, std::abs(sums[v]));
            if (const Index stretch = trial.stretch_of(v);
                trial.variable_rows[v] == trial.rows[stretch]) {
                const double certified = (sums[v] - trial.ridges[v] + intercepts[k]) * scales[k];
                const double error = std::abs(predicted[k][stretch] - certified);
                worst = std::isnan(error) ? infinity : std::max(worst, error);
            }
        }
        const double largest = (largest_sum + std::abs(intercepts[k])) * scales[k];
        errors[k] = worst + std::numeric_limits<double>::epsilon() / 2 * largest;
    }
}

} // namespace kernreg
