// Decides what each round's block holds: the last one's free variables, and new violators.
#pragma once

#include <array>
#include <vector>

#include "smo/active_set.hpp"
#include "smo/choice.hpp"
#include "smo/solver.hpp"

namespace kernreg::smo {

class WorkingSet {
  public:
    WorkingSet(ActiveSet &active, const Settings &settings);

    // Call this after `ActiveSet::start`.
    void start(const Problem &problem);

    // Free variables are carried into the next block, since rounds would zigzag without them.
    // These take them from all active variables, or from the last block.
    void keep_free();
    void keep_free_of_block();

    // Returns the KKT gap of the active variables.
    double find_gap();

    // The size of the scores between which that gap lies.
    double score_size() const;

    // Call this after `find_gap`. It first shrinks the active set, if that pays.
    Indices choose();
    Indices positions() const { return positions_; }

    // The share of the gap to which the block that was chosen is to be solved.
    double reduction() const;

  private:
    Index count_new() const;
    bool shrinking_pays() const;

    ActiveSet &active_;
    const Settings &settings_;
    bool is_stored_;
    Chooser chooser_;
    double reduction_ = 0;
    Index groups_ = 0, most_ = 0, whole_up_to_ = 0, fewest_new_ = 0, kept_ = 0;
    std::array<Extremes, 2> extremes_{};
    std::vector<Index> positions_;
    std::vector<std::int32_t> ages_; // For each variable, the rounds for which it has been kept.
};

} // namespace kernreg::smo
