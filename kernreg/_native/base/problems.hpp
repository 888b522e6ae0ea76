// The data of quadratic programs, as `Batch` in _qp/batch.py lays them end to end.
#pragma once

#include <algorithm>
#include <span>

#include "base/arrays.hpp"
#include "base/threads.hpp"

namespace kernreg {

// Minimise a'Qa/2 + p'a over 0 <= a <= upper, where Q[i][j] = signs[i] * signs[j] * K[i][j].
// The first equality is signs'a = b[0]. The nu forms add sum(a) = b[1], and the two together fix
// the sum over the variables of each sign. A "group" is the variables of one such sum.
// There may be no equality at all, except in a problem that is given to a solver.
struct Problem {
    std::span<const double> signs, p, upper, b;

    Index size() const { return std::ssize(signs); }
    Index groups() const { return std::ssize(b); }
    Index group_of(Index variable) const { return groups() == 2 && signs[variable] < 0 ? 1 : 0; }
    // The sign of the variables that are not of this group, or 0 if all are.
    double other_sign(Index group) const { return groups() == 2 ? double(2 * group - 1) : 0; }
};

// Values that lie end to end: run k has those from edges[k] to edges[k + 1].
struct Runs {
    Indices edges;

    Index size() const { return std::ssize(edges) - 1; }

    template <class T> std::span<T> part(std::span<T> values, Index k) const {
        return values.subspan(edges[k], edges[k + 1] - edges[k]);
    }

    // Calls work(k) for each run, which takes about `nanoseconds` for each of its values.
    template <class Work> void for_each(double nanoseconds, int threads, const Work &work) const {
        const double mean_length = double(edges.back()) / double(std::max<Index>(size(), 1));
        parallel_ranges(size(), 1, nanoseconds * mean_length, threads,
                        [&](Index first, Index count) {
                            for (Index k = first; k < first + count; ++k) {
                                work(k);
                            }
                        });
    }
};

struct Problems : Runs {
    std::span<const double> signs, p, upper;
    View<const double> b; // A row for each problem.

    Problem operator[](Index k) const {
        return {part(signs, k), part(p, k), part(upper, k), std::span(b[k], b.stride)};
    }
};

} // namespace kernreg
