#include "base/simd.hpp"
#include "svm/class_pairs.hpp"

namespace kernreg {

template <Isa isa>
void add_weighted_rows(std::span<const double> weights, View<const double> rows, double *out) {
    for (Index s = 0; s < std::ssize(weights); ++s) {
        if (const double weight = weights[s]; weight != 0) { // Most are 0 in any one pair.
            const double *const row = rows[s];
            for (Index column = 0; column < rows.stride; ++column) {
                out[column] += weight * row[column];
            }
        }
    }
}

template void add_weighted_rows<simd::target>(std::span<const double>, View<const double>,
                                              double *);

} // namespace kernreg
