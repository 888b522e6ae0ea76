// Coordinate descent for the backend "linear".
#include <algorithm>

#include "linear/coordinates.hpp"
#include "python/binding.hpp"

namespace kernreg {
namespace {

Index descend(const In<Index> &starts, const In<std::int32_t> &columns, const In<double> &values,
              const In<Index> &rows, const In<double> &signs, const In<double> &p,
              const In<double> &upper, const In<double> &curvatures, double scale, double penalty,
              const Out<double> &alpha, const Out<double> &w, const Out<double> &multipliers,
              const Out<double> &excesses, double gap, Index sweeps, Index visits,
              std::uint64_t seed) {
    require(starts.size() > 0 && columns.size() == values.size() &&
                std::ranges::is_sorted(span_of(starts)),
            "The rows are not in CSR form.");
    bool outside = false;
    for (const std::int32_t column : span_of(columns)) {
        outside |= column < 0 || static_cast<std::size_t>(column) >= w.size();
    }
    require(!outside, "A column lies outside w.");
    for (const std::size_t size :
         {rows.size(), signs.size(), p.size(), upper.size(), curvatures.size()}) {
        require(size == alpha.size(), "Each variable needs one entry in each array.");
    }
    require(std::ranges::all_of(span_of(upper), [](double bound) { return bound >= 0; }),
            "An upper bound is negative.");
    require(multipliers.size() == excesses.size() && excesses.size() <= 2,
            "There are up to two equalities, each with a multiplier and an excess.");
    const SparseProblem problem{.starts = checked(starts, std::ssize(span_of(values)) + 1),
                                .columns = span_of(columns),
                                .values = span_of(values),
                                .rows = checked(rows, std::ssize(span_of(starts)) - 1),
                                .signs = span_of(signs),
                                .p = span_of(p),
                                .upper = span_of(upper),
                                .curvatures = span_of(curvatures),
                                .scale = scale,
                                .penalty = penalty};
    const Iterate at{span_of(alpha), span_of(w), span_of(multipliers), span_of(excesses)};
    const ReleaseGil released;
    return descend_by_coordinates(problem, at, gap, {sweeps, visits}, seed).sweeps;
}

} // namespace

void bind_linear(nb::module_ &module) {
    module.def("descend_by_coordinates", descend, "starts"_a, "columns"_a, "values"_a, "rows"_a,
               "signs"_a, "p"_a, "upper"_a, "curvatures"_a, "scale"_a, "penalty"_a,
               "alpha"_a.noconvert(), "w"_a.noconvert(), "multipliers"_a.noconvert(),
               "excesses"_a.noconvert(), "gap"_a, "sweeps"_a, "visits"_a, "seed"_a);
}

} // namespace kernreg
