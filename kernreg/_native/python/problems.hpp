// Checks the arrays of a batch of problems, for the binding files that take one.
#pragma once

#include <algorithm>

#include "base/problems.hpp"
#include "python/binding.hpp"

namespace kernreg {

template <class... Arrays> void require_size(std::size_t size, const Arrays &...arrays) {
    require(((arrays.size() == size) && ...), "The arrays' lengths do not match.");
}

inline Indices checked_edges(const In<Index> &edges, std::size_t variables) {
    const Indices all = span_of(edges);
    require(!all.empty() && all.front() == 0 && all.back() == static_cast<Index>(variables) &&
                std::ranges::is_sorted(all),
            "The edges must rise from 0 to the number of variables.");
    return all;
}

inline Problems checked_problems(const In<Index> &edges, const In<double> &signs,
                                 const In<double> &p, const In<double> &upper,
                                 const In2<double> &b) {
    require_size(signs.size(), p, upper);
    require(b.shape(0) + 1 == edges.size() && b.shape(1) <= 2,
            "b needs a row for each problem, with at most two equalities.");
    return {{checked_edges(edges, signs.size())},
            span_of(signs),
            span_of(p),
            span_of(upper),
            view_of(b)};
}

} // namespace kernreg
