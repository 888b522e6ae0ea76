// The certificate's measures, and the way onto the feasible set.
#include "certificate/feasible.hpp"
#include "certificate/measures.hpp"
#include "python/problems.hpp"

namespace kernreg {
namespace {

constexpr double nanoseconds_for_a_variable = 3;

// Returns an array of 3 x problems x groups and one of 5 x problems, in the order of the fields.
nb::tuple measure_all(const In<Index> &edges, const In<double> &signs, const In<double> &p,
                      const In<double> &upper, const In2<double> &b, const In<double> &alpha,
                      const In<double> &gradient, bool best_multipliers, int threads) {
    const Problems problems = checked_problems(edges, signs, p, upper, b);
    require_size(signs.size(), alpha, gradient);
    const std::size_t count = b.shape(0), groups = std::max<std::size_t>(b.shape(1), 1);
    const auto levels = new_array<double, 3>({3, count, groups});
    const auto figures = new_array<double, 2>({5, count});
    {
        const ReleaseGil released;
        problems.for_each(nanoseconds_for_a_variable, threads, [&](Index k) {
            const Measures found = dispatch([&]<Isa isa> {
                return measure<isa>(problems[k], problems.part(span_of(alpha), k),
                                    problems.part(span_of(gradient), k), best_multipliers);
            });
            for (std::size_t group = 0; group < groups; ++group) {
                levels(0, k, group) = found.groups[group].highest;
                levels(1, k, group) = found.groups[group].lowest;
                levels(2, k, group) = found.groups[group].multiplier;
            }
            Index field = 0;
            for (const double figure :
                 {found.gap, found.objective, found.duality_gap, found.norm, found.infeasibility}) {
                figures(field++, k) = figure;
            }
        });
    }
    return nb::make_tuple(levels, figures);
}

void restore_all(const In<Index> &edges, const In<double> &signs, const In<double> &p,
                 const In<double> &upper, const In2<double> &b, const Out<double> &alpha,
                 int threads) {
    const Problems problems = checked_problems(edges, signs, p, upper, b);
    require_size(signs.size(), alpha);
    const ReleaseGil released;
    problems.for_each(nanoseconds_for_a_variable, threads, [&](Index k) {
        dispatch([&]<Isa isa> { restore<isa>(problems[k], problems.part(span_of(alpha), k)); });
    });
}

} // namespace

void bind_certificate(nb::module_ &module) {
    module.def("measure", measure_all);
    module.def("restore", restore_all, "edges"_a, "signs"_a, "p"_a, "upper"_a, "b"_a,
               "alpha"_a.noconvert(), "threads"_a);
}

} // namespace kernreg
