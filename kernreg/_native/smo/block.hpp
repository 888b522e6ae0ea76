// The subproblem of one round, and the two kinds of step that solve it.
//
// The solver works with the signed variables beta = signs * a, so each equality fixes a plain sum.
// A variable's score is -signs * gradient: raising beta pays where the score is high.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/arrays.hpp"
#include "base/dispatch.hpp"
#include "matrices/matrix.hpp"

namespace kernreg::smo {

// Maximise scores'd - d'Kd/2 over the moves d that keep low <= beta + d <= high, and that sum to 0
// both before `split` and from there on.
struct Block {
    std::vector<Index> rows; // Of the matrix.
    std::vector<double> beta, scores, low, high;
    Index split = 0;

    Index size() const { return std::ssize(beta); }
    bool is_free(Index k) const { return (low[k] < beta[k]) & (beta[k] < high[k]); }
    Index count_free() const;
    void resize(Index count);
};

// K[rows, rows] in the precision T, each row padded with zeros to whole cache lines. Steps on a
// large block read only some rows, so it gathers those of a stored matrix when they are asked for.
template <class T> class BlockMatrix {
  public:
    // Every call must pass the same matrix, since the values are kept if the rows are the same.
    void load(const Matrix &matrix, Indices rows, int threads);

    const T *row(Index k) { return starts_[k] != nullptr ? starts_[k] : gather(k); }
    T diagonal(Index k) const { return diagonal_[k]; }

  private:
    void find_stretches();
    const T *gather(Index k);

    std::vector<Index> rows_, places_;
    std::vector<Index> stretches_; // Where runs of consecutive places begin; empty if too short.
    StoredValues stored_;
    Buffer<T> values_;
    std::vector<const T *> starts_;
    std::vector<T> diagonal_;
    Index stride_ = 0, gathered_ = 0;
};

struct Steps {
    Index count = 0;
    bool reached_target = false;
};

// Moves `block.beta` by pair steps until the block's KKT gap is at most `target`.
// `magnitude` is the size of a large entry of the matrix. `block.scores` are left as they were.
template <Isa isa, class T>
Steps take_pair_steps(Block &block, BlockMatrix<T> &matrix, double magnitude, double target,
                      Index most_steps, Buffer<T> &scratch);

// Moves `block.beta` by Newton steps, for as long as `may_go_on()`. A variable that meets a bound
// stays there. Overwrites K and `block.scores`. Returns the number of steps, which is 0 if the
// problem is not convex.
template <Isa isa>
Index take_newton_steps(Block &block, View<double> K, Index most_steps,
                        const std::function<bool()> &may_go_on);

} // namespace kernreg::smo
