// Finds the rows of a table that are equal.
#pragma once

#include <span>

#include "tiles/table.hpp"

namespace kernreg {

// For each row, the first that equals it. If two different rows have one hash, their copies may be
// missed. Unequal rows are never matched.
void find_first_copies(const Table &table, std::span<Index> first, int threads);

} // namespace kernreg
