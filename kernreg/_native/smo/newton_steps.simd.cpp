// Newton steps on a block, which ill-conditioning does not slow as it does pair steps.
//
// With the Cholesky factor U'U = K + ridge, the direction is d = inverse(U) P inverse(U') scores,
// where P projects out inverse(U') e for the indicator vector e of each group, so that e'd = 0.
// An exact line search follows. A variable that meets its bound is taken out of U, in quadratic
// time.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/simd.hpp"
#include "base/threads.hpp"
#include "smo/block.hpp"

namespace kernreg::smo {
namespace {

using namespace simd;
using Values = std::vector<double>;

// Shares of the largest entry. The second is for matrices that came in single precision.
constexpr std::array ridges{1e-12, 1e-6};

double dot(const double *one, const double *other, Index count) {
    constexpr Index step = lanes<double>;
    Vector<double> even{}, odd{};
    Index k = 0;
    for (; k + 2 * step <= count; k += 2 * step) {
        even += load(one + k) * load(other + k);
        odd += load(one + k + step) * load(other + k + step);
    }
    return std::inner_product(one + k, one + count, other + k, sum(even + odd));
}

double dot(const Values &one, const Values &other) {
    return dot(one.data(), other.data(), std::ssize(one));
}

// to -= factor * from
void subtract(double *to, double factor, const double *from, Index count) {
    for (Index k = 0; k < count; ++k) {
        to[k] -= factor * from[k];
    }
}

void centre(std::span<double> values) {
    const double mean = std::reduce(values.begin(), values.end()) / double(values.size());
    for (double &value : values) {
        value -= mean;
    }
}

// The upper triangular U with U'U = H, for the variables that have not been removed.
class Cholesky {
  public:
    explicit Cholesky(Index size) : size_(size), memory_(size * size), U_{memory_.data(), size} {}

    // Where H is to be written, before `factorise`.
    View<double> matrix() const { return U_; }

    // Returns whether H is positive definite.
    bool factorise() {
        constexpr Index panel = 32; // Rows that stay in the cache while all later ones use them.
        for (Index first = 0; first < size_; first += panel) {
            checkpoint();
            for (Index i = first; i < size_; ++i) {
                for (Index k = first; k < std::min(i, first + panel); ++k) {
                    subtract(U_[i] + i, U_[k][i], U_[k] + i, size_ - i);
                }
                if (i < first + panel) {
                    if (!(U_[i][i] > 0)) {
                        return false;
                    }
                    const double scale = 1 / std::sqrt(U_[i][i]);
                    std::for_each(U_[i] + i, U_[i] + size_, [&](double &value) { value *= scale; });
                }
            }
        }
        return true;
    }

    // x = inverse(U') x
    void solve_forwards(Values &x) const {
        for (Index i = 0; i < size_; ++i) {
            if (x[i] != 0) {
                x[i] /= U_[i][i];
                subtract(x.data() + i + 1, x[i], U_[i] + i + 1, size_ - i - 1);
            }
        }
    }

    // x = inverse(U) x
    void solve_backwards(Values &x) const {
        for (Index i = size_ - 1; i >= 0; --i) {
            x[i] = (x[i] - dot(U_[i] + i + 1, x.data() + i + 1, size_ - i - 1)) / U_[i][i];
        }
    }

    // Rotates row k into the rows below, and leaves a row and a column of the identity.
    void remove(Index k) {
        double *const gone = U_[k];
        for (Index i = k + 1; i < size_; ++i) {
            if (gone[i] == 0) {
                continue;
            }
            double *const row = U_[i];
            const double length = std::sqrt(row[i] * row[i] + gone[i] * gone[i]);
            const double cosine = row[i] / length, sine = gone[i] / length;
            for (Index j = i; j < size_; ++j) {
                const double before = row[j];
                row[j] = cosine * before + sine * gone[j];
                gone[j] = cosine * gone[j] - sine * before;
            }
        }
        for (Index i = 0; i < size_; ++i) {
            U_[i][k] = U_[k][i] = i == k ? 1 : 0;
        }
    }

  private:
    Index size_;
    Buffer<double> memory_;
    View<double> U_;
};

class NewtonSteps {
  public:
    NewtonSteps(Block &block, View<double> K)
        : block_(block), K_(K), size_(block.size()), cholesky_(size_) {
        for (const auto &[first, end] : {std::pair{Index{0}, block.split}, {block.split, size_}}) {
            if (first < end) {
                groups_.push_back({first, end, Values(size_)});
                std::fill_n(groups_.back().moving.begin() + first, end - first, 1.0);
            }
        }
    }

    Index run(Index most_steps, const std::function<bool()> &may_go_on) {
        normalise();
        if (!std::ranges::any_of(ridges, [&](double ridge) { return factorise(ridge); })) {
            return 0;
        }
        Index steps = 0;
        Values change(size_);
        // The second whole step mends the rounding errors of the first.
        for (int whole_steps = 0; whole_steps < 2 && steps < most_steps && may_go_on(); ++steps) {
            const Values direction = find_direction();
            const double slope = dot(block_.scores, direction);
            if (!(slope > 0)) {
                break;
            }
            for (Index k = 0; k < size_; ++k) {
                change[k] = is_moving(k) ? dot(K_[k], direction.data(), size_) : 0;
            }
            const double curvature = dot(direction, change),
                         flattest = 1e-16 * dot(direction, direction);
            const auto [length, blocked] =
                within_bounds(direction, slope / std::max(curvature, flattest));
            subtract(block_.scores.data(), length, change.data(), size_);
            for (Index k = 0; k < size_; ++k) {
                block_.beta[k] = std::clamp(block_.beta[k] + length * direction[k], block_.low[k],
                                            block_.high[k]);
            }
            if (blocked) {
                fix(*blocked, direction[*blocked] > 0);
            } else {
                ++whole_steps;
            }
        }
        return steps;
    }

  private:
    struct Group {
        Index first, end;
        Values moving; // For each variable of the block: 1 if it is of this group and not fixed.
    };

    bool is_moving(Index k) const {
        return groups_.front().moving[k] + groups_.back().moving[k] > 0;
    }

    // Scales K's largest entry to 1, and centres K and the scores within each group. That changes
    // nothing on the feasible set, and removes any offset in the kernel.
    void normalise() {
        double largest = 0;
        for (Index i = 0; i < size_; ++i) {
            for (Index j = 0; j < size_; ++j) {
                largest = std::max(largest, std::abs(K_[i][j]));
            }
        }
        const auto scale = [&](double &value) { value /= largest > 0 ? largest : 1; };
        std::ranges::for_each(block_.scores, scale);
        for (Index i = 0; i < size_; ++i) {
            std::for_each(K_[i], K_[i] + size_, scale);
        }
        for (const Group &group : groups_) {
            const Index count = group.end - group.first;
            Values mean_row(size_);
            for (Index i = group.first; i < group.end; ++i) {
                subtract(mean_row.data(), -1 / double(count), K_[i], size_);
            }
            for (Index i = group.first; i < group.end; ++i) {
                subtract(K_[i], 1, mean_row.data(), size_);
            }
            for (Index i = 0; i < size_; ++i) {
                centre({K_[i] + group.first, K_[i] + group.end});
            }
            centre(std::span(block_.scores).subspan(group.first, count));
        }
    }

    // Centring leaves no curvature along e. Adding ee' / size restores some, and changes no step.
    bool factorise(double ridge) {
        const View<double> H = cholesky_.matrix();
        for (const Group &group : groups_) {
            for (Index i = group.first; i < group.end; ++i) {
                std::copy_n(K_[i], size_, H[i]);
                subtract(H[i], -1 / double(size_), group.moving.data(), size_);
                H[i][i] += ridge;
            }
        }
        return cholesky_.factorise();
    }

    Values find_direction() const {
        Values direction = block_.scores;
        cholesky_.solve_forwards(direction);
        std::vector<Values> normals;
        const auto project = [&](Values &x) {
            for (const Values &normal : normals) {
                subtract(x.data(), dot(normal, x) / dot(normal, normal), normal.data(), size_);
            }
        };
        for (const Group &group : groups_) {
            Values normal = group.moving;
            cholesky_.solve_forwards(normal);
            project(normal);
            normals.push_back(std::move(normal));
        }
        project(direction);
        cholesky_.solve_backwards(direction);
        for (const Group &group : groups_) { // Rounding must not change the group's sum.
            const double mean = dot(group.moving, direction) / dot(group.moving, group.moving);
            subtract(direction.data(), mean, group.moving.data(), size_);
        }
        return direction;
    }

    // Shortens a step to the first bound that it meets, and says whose bound that is.
    std::pair<double, std::optional<Index>> within_bounds(const Values &direction,
                                                          double length) const {
        std::optional<Index> blocked;
        for (Index k = 0; k < size_; ++k) {
            const double bound = direction[k] > 0 ? block_.high[k] : block_.low[k];
            const double room = (bound - block_.beta[k]) / direction[k];
            if (direction[k] != 0 && room <= length) {
                length = room;
                blocked = k;
            }
        }
        return {length, blocked};
    }

    // The last variable of a group is never fixed, since its direction is 0.
    void fix(Index k, bool at_high) {
        block_.beta[k] = at_high ? block_.high[k] : block_.low[k];
        block_.scores[k] = groups_.front().moving[k] = groups_.back().moving[k] = 0;
        cholesky_.remove(k);
    }

    Block &block_;
    View<double> K_;
    Index size_;
    std::vector<Group> groups_;
    Cholesky cholesky_;
};

} // namespace

template <Isa isa>
Index take_newton_steps(Block &block, View<double> K, Index most_steps,
                        const std::function<bool()> &may_go_on) {
    return NewtonSteps(block, K).run(most_steps, may_go_on);
}

template Index take_newton_steps<simd::target>(Block &, View<double>, Index,
                                               const std::function<bool()> &);

} // namespace kernreg::smo
