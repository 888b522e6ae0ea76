// Finds the rows of a table that are equal.
#pragma once

#include <span>

#include "tiles/table.hpp"

namespace kernreg {

// For each row, the first that equals it. An equal row may be missed, but none is invented.
void find_first_copies(const Table &table, std::span<Index> first, int threads);

} // namespace kernreg
