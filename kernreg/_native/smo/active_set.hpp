// The point that the solver has reached, and the scores of the variables that may still move.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "base/problems.hpp"
#include "matrices/matrix.hpp"
#include "smo/block.hpp"
#include "smo/extremes.hpp"

namespace kernreg::smo {

// A "position" is a place among the active variables, which lie group by group. Shrinking sets
// variables aside, and their scores are brought up to date only when they come back.
class ActiveSet {
  public:
    ActiveSet(const Matrix &matrix, int threads) : matrix_(matrix), threads_(threads) {}

    // `sums` is K * beta at `alpha`. From here on, `alpha` follows every move.
    void start(const Problem &problem, Indices rows, std::span<double> alpha,
               std::span<const double> sums);

    Index size() const { return std::ssize(variables_); }
    Index variable(Index position) const { return variables_[position]; }
    bool is_shrunk() const { return !shrunk_.empty(); }
    Index first_of(Index group) const { return std::array{Index{0}, split_, size()}[group]; }
    std::span<State> states() { return states_; }
    std::span<State> states(Index group) { return of_group(states(), group); }
    std::span<const double> scores(Index group) const {
        return of_group(std::span(scores_), group);
    }

    void fill(Indices positions, Block &block) const;

    // Takes over the block's values. Their effect on the scores waits for `update_scores`.
    void move(Indices positions, const Block &block);

    // Returns the gain in the objective from the last move, which is not finite after an overflow.
    double update_scores();

    // Sets aside the variables that are stuck.
    void shrink(std::span<const Extremes> extremes);

    // Makes all variables active again, unless `may_go_on` says no on the way.
    bool unshrink(const std::function<bool()> &may_go_on);

    // How many variables are not where they started.
    Index count_changed() const { return changed_; }

    // The Euclidean distance that beta has come from the start.
    double distance_moved() const;

    // As `is_ray` in _qp/certificate.py, from the present scores.
    bool is_ray(double magnitude) const;

  private:
    struct Shrunk {
        std::vector<Index> variables;
        std::vector<double> scores;
        Index history_size; // When they were set aside.
    };
    struct Earlier {
        Index variable;
        double beta;
    };

    template <class T> std::span<T> of_group(std::span<T> values, Index group) const {
        return values.subspan(first_of(group), first_of(group + 1) - first_of(group));
    }
    double beta(Index variable) const { return problem_.signs[variable] * alpha_[variable]; }
    State state_of(Index variable) const;
    bool is_stored_by_sign();
    void activate_all(std::span<const double> scores);
    void find_distinct_rows(Indices variables);
    void subtract_product(std::span<double> scores);

    const Matrix &matrix_;
    int threads_;
    Problem problem_;
    Indices rows_;
    std::span<double> alpha_;
    std::vector<double> start_;
    double squared_distance_ = 0;
    Index changed_ = 0;

    // For each position.
    std::vector<Index> variables_;
    std::vector<double> scores_;
    std::vector<State> states_;
    Index split_ = 0;
    bool by_sign_ = false; // Whether the variables of sign +1 come first.

    // The last move.
    std::vector<Index> moved_, columns_;
    std::vector<double> changes_;

    // In regression two variables have one row of the matrix, which a product computes once.
    bool may_repeat_ = false;
    std::vector<Index> distinct_rows_, slots_, slot_of_row_;
    std::vector<double> product_;

    std::vector<Shrunk> shrunk_;
    // Each variable's value before its first move since each shrinking, in the order of time.
    std::vector<Earlier> history_;
    std::vector<bool> is_in_history_;
};

} // namespace kernreg::smo
