// Samples as the tiles read them.
#pragma once

#include <cstdint>
#include <span>

#include "base/arrays.hpp"

namespace kernreg {

// Rows of numbers, in memory that someone else owns. A sparse table is in CSR form, with the
// features of each row in rising order. A dense one has no `features` and no `starts`.
struct Table {
    Index size = 0, width = 0;
    std::span<const double> values{};
    std::span<const std::int32_t> features{};
    Indices starts{};
    // Numbers that depend on one sample alone, such as its length: a row for each kind.
    View<const double> per_sample{};
    Index per_sample_kinds = 0;

    bool is_sparse() const { return !starts.empty(); }
    const double *dense_row(Index row) const { return values.data() + row * width; }
};

// The rows or the columns of a block of kernel values.
struct Side {
    const Table &table;
    Indices rows;

    Index size() const { return std::ssize(rows); }
    Side part(Index first, Index most) const { return {table, part_of(rows, first, most)}; }
};

} // namespace kernreg
