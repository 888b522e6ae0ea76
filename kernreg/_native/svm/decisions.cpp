#include "svm/decisions.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>
#include <mutex>
#include <numeric>
#include <ranges>
#include <utility>
#include <vector>

namespace kernreg {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// Gives the stretch that a row of the data lies in.
class Stretches {
  public:
    explicit Stretches(const Trial &trial)
        : per_row_(double(trial.rows.size()) / double(trial.data_rows)) {}

    Index operator()(Index row) const { return static_cast<Index>(double(row) * per_row_); }

  private:
    double per_row_;
};

} // namespace

Primal measure_margins(const Decisions &decisions, std::span<double> slacks,
                       std::span<double> margins) {
    std::vector<Primal> primals(margins.size());
    decisions.for_each([&](const Decision own, Index k) {
        const Problem &problem = own.problem;
        const std::span<double> slack = decisions.problems.part(slacks, k);
        double squared_norm = 0, loss = 0;
        bool is_hinge = true;
        for (Index v = 0; v < problem.size(); ++v) {
            const double shortfall = 1 - own.margin_of(v) * own.scale;
            slack[v] = (shortfall + std::abs(shortfall)) / 2;
            squared_norm += problem.signs[v] * own.alpha[v] * own.sums[v];
            loss += problem.upper[v] < infinity ? problem.upper[v] * slack[v] : 0;
            is_hinge &= problem.p[v] == -1 && problem.upper[v] < infinity;
        }
        squared_norm *= own.scale * own.scale;
        margins[k] = 2 / std::sqrt(squared_norm);
        primals[k] = {squared_norm / 2 + loss, is_hinge};
    });
    return std::accumulate(primals.begin(), primals.end(), Primal{}, [](Primal one, Primal other) {
        return Primal{one.objective + other.objective, one.is_hinge && other.is_hinge};
    });
}

void choose_trial_rows(const Decisions &decisions, std::span<const double> margins,
                       const Trial &trial, std::span<double> violations) {
    // Each stretch's worst violation and its row. The highest row number wins a tie, so the
    // threads' order does not matter. `to_beat` spares most variables the lock.
    std::vector<std::pair<double, Index>> worst(trial.rows.size(), {-infinity, 0});
    std::vector<std::atomic<double>> to_beat(worst.size());
    std::ranges::fill(to_beat, -infinity);
    std::mutex mutex;
    const Stretches stretch_of(trial);
    decisions.for_each([&](const Decision own, Index k) {
        const Indices rows = decisions.problems.part(trial.variable_rows, k);
        const std::span<const double> ridges = decisions.problems.part(trial.ridges, k);
        const double rho = margins[k];
        double largest = 0, ridge = 0;
        for (Index v = 0; v < own.problem.size(); ++v) {
            const double slope = (own.margin_of(v) + own.problem.p[v] - rho) * own.scale;
            // At 0, between the bounds, and at the upper bound.
            const std::array by_place{-slope, std::abs(slope), slope};
            const double violation =
                by_place[int(own.alpha[v] > 0) + int(own.alpha[v] >= own.problem.upper[v])];
            largest = std::max(largest, violation);
            ridge = std::max(ridge, std::abs(ridges[v]));
            const Index stretch = stretch_of(rows[v]);
            if (violation >= to_beat[stretch].load(std::memory_order_relaxed)) {
                const std::scoped_lock lock(mutex);
                worst[stretch] = std::max(worst[stretch], {violation, rows[v]});
                to_beat[stretch] = worst[stretch].first;
            }
        }
        // A one-class boundary leaves the shift out on purpose.
        violations[k] = largest - ridge * own.scale;
    });
    std::ranges::copy(std::views::values(worst), trial.rows.begin());
}

void measure_errors(const Decisions &decisions, const Trial &trial, View<const double> predicted,
                    std::span<double> errors) {
    const Stretches stretch_of(trial);
    decisions.for_each([&](const Decision own, Index k) {
        const Indices rows = decisions.problems.part(trial.variable_rows, k);
        const std::span<const double> ridges = decisions.problems.part(trial.ridges, k);
        double worst = 0, largest_sum = 0;
        for (Index v = 0; v < own.problem.size(); ++v) {
            largest_sum = std::max(largest_sum, std::abs(own.sums[v]));
            const Index stretch = stretch_of(rows[v]);
            if (rows[v] == trial.rows[stretch]) {
                const double certified = (own.sums[v] - ridges[v] + own.intercept) * own.scale;
                const double error = std::abs(predicted[k][stretch] - certified);
                worst = std::isnan(error) ? infinity : std::max(worst, error);
            }
        }
        const double largest = (largest_sum + std::abs(own.intercept)) * own.scale;
        errors[k] = worst + std::numeric_limits<double>::epsilon() / 2 * largest;
    });
}

} // namespace kernreg
