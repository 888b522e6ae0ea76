// SMO's inner loop, with second-order selection (Fan, Chen and Lin, 2005).
//
// A step raises beta[i] and lowers beta[j] by the same amount. Variable i has the highest score of
// those that can rise. Of those that can fall, j has the greatest gain violation^2 / curvature,
// with
//     violation = score[i] - score[j],    curvature = K[i][i] + K[j][j] - 2 K[i][j].
// The step is violation / curvature, or less where a bound is nearer.
//
// Scores are held in units of the block's first KKT gap, and curvatures in units of a large entry,
// so that any problem is within the range of float32.
#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/simd.hpp"
#include "smo/block.hpp"

namespace kernreg::smo {
namespace {

using namespace simd;

template <class T> class PairSteps {
  public:
    PairSteps(Block &block, BlockMatrix<T> &matrix, double magnitude, Buffer<T> &scratch)
        : block_(block), matrix_(matrix), width_(round_up(block.size(), lanes<T>)),
          groups_(block.split < block.size() ? 2 : 1),
          unit_(std::ldexp(1.0, -std::ilogb(magnitude))),
          flattest_(static_cast<T>(flattest_share * (magnitude * unit_))),
          scores_(scratch.reserve(6 * width_)), diagonal_(scores_ + width_),
          rise_{scores_ + 2 * width_, 2 * width_}, fall_{scores_ + 3 * width_, 2 * width_} {
        std::fill_n(scores_, 2 * width_, T{0});
        std::fill_n(rise_[0], 2 * groups_ * width_, -infinity<T>);
        for (Index k = 0; k < block.size(); ++k) {
            diagonal_[k] = static_cast<T>(matrix.diagonal(k) * unit_);
            set_masks(k);
        }
        centre_scores();
    }

    Steps run(double wanted_gap, Index most_steps) {
        const double target = std::max(wanted_gap / gap_, finest_gap);
        if (!(target < 1)) {
            return {0, gap_ <= wanted_gap};
        }
        // A full step leaves its pair's scores equal, and rounding would pick the next of the two.
        // The scores are therefore moved a trace less, so that dense, sparse and precomputed forms
        // of one matrix take the same steps. Likewise, a step that nearly meets a bound does.
        const double follow = (1 - 1e-6 * target) / gap_, reach = 1 + 1e-3 * target;
        Update update{diagonal_, diagonal_, 0};
        Index steps = 0, idle_groups = 0;
        for (Index group = 0; idle_groups < groups_ && steps < most_steps;
             group = groups_ - 1 - group) {
            ++idle_groups;
            const Maximum<T> top = apply(update, group);
            update.amount = 0;
            if (top.value() == -infinity<T>) {
                continue;
            }
            const Index i = top.place();
            const T *const row_i = matrix_.row(i);
            const auto [j, largest_violation] = find_partner(i, row_i, group);
            if (largest_violation > runaway) { // An unbounded problem ends before it overflows.
                return {steps, false};
            }
            const T violation = scores_[i] - scores_[j] + fall_[group][j];
            if (largest_violation > target && violation > 0) {
                const T curvature = diagonal_[i] + diagonal_[j] - T(2 * unit_) * row_i[j];
                const double step = violation * (gap_ * unit_) / std::max(flattest_, curvature);
                update = {row_i, matrix_.row(j),
                          static_cast<T>(move(group, i, j, step, reach) * follow)};
                ++steps;
                idle_groups = 0;
            }
        }
        return {steps, idle_groups == groups_ && wanted_gap / gap_ >= finest_gap};
    }

  private:
    static constexpr double flattest_share = sizeof(T) == 4 ? 1e-7 : 1e-16; // Of a large entry.
    static constexpr T runaway = 1e12;
    static constexpr double finest_gap = sizeof(T) == 4 ? 2e-6 : 0;

    // What the last step has yet to do: scores -= amount * (row_i - row_j).
    struct Update {
        const T *row_i, *row_j;
        T amount;
    };

    // Applies the update, and finds the group's highest score among those that can rise.
    Maximum<T> apply(Update update, Index group) {
        T *const scores = scores_;
        const T *const rise = rise_[group];
        Maximum<T> top;
        for (Index k = 0, width = width_; k < width; k += lanes<T>) {
            const Vector<T> change = load(update.row_i + k) - load(update.row_j + k);
            const Vector<T> moved = load(scores + k) - update.amount * change;
            store(scores + k, moved);
            top.offer(moved + load(rise + k));
        }
        return top;
    }

    // Returns the partner that gains most, and the largest violation against i.
    std::pair<Index, T> find_partner(Index i, const T *row_i, Index group) const {
        const T *const fall = fall_[group];
        const T top = scores_[i], own = diagonal_[i], twice = static_cast<T>(2 * unit_);
        const Vector<T> flattest = broadcast(flattest_);
        Vector<T> largest{};
        Maximum<T> gain;
        for (Index k = 0; k < width_; k += lanes<T>) {
            const Vector<T> violation = top - (load(scores_ + k) - load(fall + k));
            const Vector<T> curvature = own + load(diagonal_ + k) - twice * load(row_i + k);
            gain.offer(violation * abs(violation) / max(curvature, flattest));
            largest = max(violation, largest);
        }
        return {gain.place(), highest(largest)};
    }

    // Takes the step as far as the bounds allow, and returns its length.
    double move(Index group, Index i, Index j, double step, double reach) {
        double &rising = block_.beta[i], &falling = block_.beta[j];
        const double high = block_.high[i], low = block_.low[j];
        const double room_i = high - rising, room_j = falling - low;
        // Most steps leave both variables free. The processor predicts that, and so begins the next
        // step before these bounds are read. If rounding has left one of the two on its bound, a
        // later step of length 0 corrects its mask.
        if ((room_i > step * reach) & (room_j > step * reach)) [[likely]] {
            rising += step;
            falling -= step;
            rise_[group][i] = fall_[group][i] = rise_[group][j] = fall_[group][j] = 0;
            return step;
        }
        step = std::min(room_i, room_j);
        rising = step == room_i ? high : std::min(rising + step, high);
        falling = step == room_j ? low : std::max(falling - step, low);
        set_masks(i);
        set_masks(j);
        return step;
    }

    void set_masks(Index k) {
        static constexpr std::array<T, 2> mask{-infinity<T>, 0};
        const Index group = k < block_.split ? 0 : 1;
        rise_[group][k] = mask[block_.beta[k] < block_.high[k]];
        fall_[group][k] = mask[block_.beta[k] > block_.low[k]];
    }

    // Finds the gap, and writes each score's distance from the middle of its group's gap.
    void centre_scores() {
        const std::array<Index, 3> edges{0, block_.split, block_.size()};
        std::array<double, 2> middles{};
        for (Index group = 0; group < groups_; ++group) {
            double top = -infinity<double>, bottom = infinity<double>;
            for (Index k = edges[group]; k < edges[group + 1]; ++k) {
                top = std::max(top, block_.scores[k] + rise_[group][k]);
                bottom = std::min(bottom, block_.scores[k] - fall_[group][k]);
            }
            gap_ = std::max(gap_, top - bottom);
            middles[group] = std::isfinite(top - bottom) ? (top + bottom) / 2 : 0;
        }
        for (Index group = 0; group < groups_; ++group) {
            for (Index k = edges[group]; k < edges[group + 1]; ++k) {
                scores_[k] = static_cast<T>((block_.scores[k] - middles[group]) / gap_);
            }
        }
    }

    Block &block_;
    BlockMatrix<T> &matrix_;
    Index width_, groups_;
    double unit_, gap_ = 0;
    T flattest_;
    T *scores_, *diagonal_;
    // A row for each group: 0 where a variable of that group can move this way, else -infinity.
    // Adding such a mask needs no branch.
    View<T> rise_, fall_;
};

} // namespace

template <Isa isa, class T>
Steps take_pair_steps(Block &block, BlockMatrix<T> &matrix, double magnitude, double target,
                      Index most_steps, Buffer<T> &scratch) {
    return PairSteps<T>(block, matrix, magnitude, scratch).run(target, most_steps);
}

template Steps take_pair_steps<simd::target>(Block &, BlockMatrix<float> &, double, double, Index,
                                             Buffer<float> &);
template Steps take_pair_steps<simd::target>(Block &, BlockMatrix<double> &, double, double, Index,
                                             Buffer<double> &);

} // namespace kernreg::smo
