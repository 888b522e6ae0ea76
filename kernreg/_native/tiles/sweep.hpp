// One thread's pass over a block of kernel values, tile by tile.
#pragma once

#include <variant>

#include "base/dispatch.hpp"
#include "tiles/program.hpp"
#include "tiles/table.hpp"

namespace kernreg {

// sums[i] += sum over j of weights[j] K[j, i]
struct WeightedSums {
    const double *weights;
    double *sums;
};

using Destination = std::variant<View<float>, View<double>, WeightedSums>;

// Computes K[tall, wide]. The wide side is laid across the vector lanes.
//
// In a `mirrored` sweep the wide side is the start of the tall one. What lies above the diagonal
// is left out, and all values also count at their mirror image, so `out` must span the tall side.
template <Isa isa>
void sweep(const Program &program, Side tall, Side wide, Destination out, bool mirrored);

} // namespace kernreg
