#include "smo/solver.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/threads.hpp"
#include "matrices/own_products.hpp"
#include "smo/active_set.hpp"
#include "smo/working_set.hpp"

namespace kernreg::smo {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double epsilon = std::numeric_limits<double>::epsilon();
// The share of `tol` to aim for, so that the check in float64 usually passes at the first try.
constexpr double aim = 0.9;
// The factor by which the gap falls before shrunk variables come back.
constexpr double unshrink_after = 50;
// Rough nanoseconds that Newton steps take in any case, and for the cube of their variables.
constexpr double newton_overhead = 3e4;
constexpr double newton_cube = 0.2;
constexpr auto watch_interval = std::chrono::milliseconds(20);

// The number of pair steps on a block that take as long as Newton steps on its free variables.
Index worth_of_newton_steps(Index size, Index free) {
    const double nanoseconds =
        newton_overhead + double(free) * (double(size) + newton_cube * double(free * free));
    return std::min(static_cast<Index>(nanoseconds / (80 + 0.5 * double(size))),
                    1024 + size * size / 16);
}

// Tells when the rounds have stopped getting anywhere.
class StallDetector {
  public:
    // `gap` is that before the round, and `rounding` bounds the error of a score in float64.
    bool has_stalled(double gap, double gain, double rounding) {
        gained_ += gain;
        // Where rounding is as large as the gap, it alone can make the objective seem to fall.
        const bool gains = gain > 1e-15 * gained_ && gap > rounding;
        idle_rounds_ = gains || gap < 0.99 * least_gap_ ? 0 : idle_rounds_ + 1;
        least_gap_ = std::min(least_gap_, gap);
        return gain == 0 || idle_rounds_ >= 100;
    }

  private:
    double gained_ = 0, least_gap_ = std::numeric_limits<double>::infinity();
    int idle_rounds_ = 0;
};

// Solves one problem after another, in the same memory. T is the precision of the pair steps.
template <class T> class Solver {
  public:
    explicit Solver(const Settings &settings)
        : settings_(settings), active_(settings.matrix, settings.threads),
          working_set_(active_, settings) {}

    void solve(const Problems &problems, const Work &work, Index k) {
        const Problem problem = problems[k];
        const Indices rows = problems.part(work.rows, k);
        alpha_ = problems.part(work.alpha, k);
        active_.start(problem, rows, alpha_, problems.part(work.sums, k));
        working_set_.start(problem);
        steps_ = 0;
        most_steps_ = work.most_steps[k];
        work.gave_up[k] = !run_rounds(problem, work.tol[k]);
        work.steps[k] = steps_;
    }

  private:
    // Returns whether the gap has come within `tol`, or within the rounding error of the scores.
    bool run_rounds(const Problem &problem, double tol) {
        gap_ = working_set_.find_gap();
        if (gap_ <= tol) {
            return true;
        }
        double widest = 0; // Of the finite bounds.
        bool may_diverge = false;
        for (const double upper : problem.upper) {
            widest = std::max(widest, std::isinf(upper) ? 0 : upper);
            may_diverge |= std::isinf(upper);
        }
        // With a huge C, the gradient's rounding error at the bounds dwarfs the gap. Steps towards
        // them could gain for ever, so then only a falling gap counts as progress.
        const bool gains_count = epsilon * settings_.magnitude * widest <= 1e3 * gap_;

        StallDetector detector;
        double goal = aim * tol, gap_before_shrinking = gap_;
        while (gap_ > goal) {
            if (steps_ >= most_steps_) {
                return false;
            }
            if (!active_.is_shrunk()) {
                gap_before_shrinking = gap_;
            } else if (gap_ < gap_before_shrinking / unshrink_after) {
                if (!active_.unshrink([this] { return may_go_on(); })) {
                    return false;
                }
                working_set_.keep_free();
                gap_ = working_set_.find_gap();
                continue;
            }
            const bool is_finished = solve_block(aim * goal);
            if (!std::isfinite(std::reduce(block_.beta.begin(), block_.beta.end()))) {
                return false;
            }
            active_.move(working_set_.positions(), block_);
            if (is_finished) {
                break;
            }
            const double gain = active_.update_scores();
            if (!std::isfinite(gain) || (may_diverge && active_.is_ray(settings_.magnitude)) ||
                detector.has_stalled(gap_, gain, gains_count ? worst_rounding() : gap_)) {
                return false;
            }
            working_set_.keep_free_of_block();
            gap_ = working_set_.find_gap();
            goal = std::max(aim * tol, likely_rounding());
            if (gap_ > goal && !may_go_on()) {
                return false;
            }
        }
        return true;
    }

    // Returns whether that has closed the gap of all active variables.
    bool solve_block(double goal) {
        active_.fill(working_set_.choose(), block_);
        const bool is_whole = block_.size() == active_.size();
        const double target = std::max(goal, working_set_.reduction() * gap_);
        // Pair steps may crawl, so they get about as long as Newton steps would take; and one for
        // each variable, unless a warm start has told which are free.
        const Index free = block_.count_free(),
                    fewest = steps_ == 0 && free > 0 ? 8 : block_.size();
        const Index patience = std::max(fewest, worth_of_newton_steps(block_.size(), free));

        block_matrix_.load(settings_.matrix, block_.rows, settings_.threads);
        before_steps_ = block_.beta;
        const Steps steps = dispatch([&]<Isa isa> {
            return take_pair_steps<isa>(block_, block_matrix_, settings_.magnitude, target,
                                        std::min(patience, most_steps_ - steps_), scratch_);
        });
        steps_ += steps.count;
        if (steps.count == patience &&
            worth_of_newton_steps(block_.size(), block_.count_free()) <= 2 * patience) {
            move_free_variables_at_once();
        }
        return is_whole && target == goal && steps.reached_target;
    }

    void move_free_variables_at_once() {
        std::vector<Index> free;
        std::vector<double> changes(block_.size());
        for (Index k = 0; k < block_.size(); ++k) {
            changes[k] = block_.beta[k] - before_steps_[k];
            if (block_.is_free(k)) {
                free.push_back(k);
            }
        }
        const Index size = std::ssize(free);
        if (size < 2 || size > settings_.newton_size) {
            return;
        }
        Block part;
        part.resize(size);
        part.split = std::ranges::lower_bound(free, block_.split) - free.begin();
        std::ranges::transform(free, part.rows.begin(), [&](Index k) { return block_.rows[k]; });
        settings_.exact.product(part.rows, block_.rows, changes, part.scores, settings_.threads);
        for (Index k = 0; k < size; ++k) {
            part.scores[k] = block_.scores[free[k]] - part.scores[k];
            part.beta[k] = block_.beta[free[k]];
            part.low[k] = block_.low[free[k]];
            part.high[k] = block_.high[free[k]];
        }
        const Buffer<double> memory(size * size);
        const View<double> K{memory.data(), size};
        settings_.exact.block(part.rows, part.rows, K, settings_.threads);
        steps_ += dispatch([&]<Isa isa> {
            return take_newton_steps<isa>(part, K, most_steps_ - steps_,
                                          [this] { return may_go_on(); });
        });
        for (Index k = 0; k < size; ++k) {
            block_.beta[free[k]] = part.beta[k];
        }
    }

    // The error that rounding has probably put into a score by now. No smaller gap can be trusted.
    double likely_rounding() const {
        const double of_entries = settings_.matrix.is_single ? 1e-7 * settings_.magnitude : 0;
        return of_entries * active_.distance_moved() + epsilon * working_set_.score_size();
    }

    // A bound on that error in float64, if all entries were large.
    double worst_rounding() const {
        const double largest =
            std::ranges::max(block_.beta, {}, [](double v) { return std::abs(v); });
        return 16 * epsilon * (settings_.magnitude * std::abs(largest) + working_set_.score_size());
    }

    bool may_go_on() {
        checkpoint();
        if (settings_.watch && !is_stopped_ && Clock::now() >= next_watch_) {
            is_stopped_ = !settings_.watch(steps_, gap_, active_.count_changed());
            next_watch_ = Clock::now() + watch_interval;
        }
        return !is_stopped_;
    }

    const Settings &settings_;
    ActiveSet active_;
    WorkingSet working_set_;
    Block block_;
    BlockMatrix<T> block_matrix_;
    Buffer<T> scratch_;
    std::vector<double> before_steps_;

    std::span<double> alpha_;
    Index steps_ = 0, most_steps_ = 0;
    double gap_ = 0;
    Clock::time_point next_watch_;
    bool is_stopped_ = false;
};

template <class T>
void solve_all(const Problems &problems, const Work &work, const Settings &settings) {
    // So many variables are worth waking a thread for.
    const Index useful = std::min(problems.size(), 1 + std::ssize(work.rows) / 512);
    std::atomic<Index> next = 0;
    parallel_for(std::min<Index>(usable(settings.threads), useful), settings.threads, [&](Index) {
        Solver<T> solver(settings);
        for (Index k = next++; k < problems.size(); k = next++) {
            checkpoint();
            solver.solve(problems, work, k);
        }
    });
}

} // namespace

void solve(const Problems &problems, Work work, const Settings &settings) {
    std::vector<double> sums;
    if (work.sums.empty() && std::ranges::all_of(work.alpha, [](double a) { return a == 0; })) {
        work.sums = work.alpha; // A problem reads these zeros before it moves its own.
    } else if (work.sums.empty()) {
        std::vector<double> beta(work.alpha.size());
        std::ranges::transform(problems.signs, work.alpha, beta.begin(), std::multiplies());
        sums.resize(beta.size());
        own_products(settings.exact, problems, work.rows, beta, sums, settings.threads);
        work.sums = sums;
    }
    (settings.single ? solve_all<float> : solve_all<double>)(problems, work, settings);
}

} // namespace kernreg::smo
