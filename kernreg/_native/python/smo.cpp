// SMO, and the parts of it that other backends use: the choice of a working set, and Newton steps.
#include <nanobind/stl/optional.h>

#include "python/problems.hpp"
#include "smo/block.hpp"
#include "smo/choice.hpp"
#include "smo/solver.hpp"

namespace kernreg {
namespace {

using namespace smo;

// Returns alpha, and each problem's steps and whether it gave up.
nb::tuple run_smo(const In<Index> &edges, const In<double> &signs, const In<double> &p,
                  const In<double> &upper, const In2<double> &b, const In<Index> &rows,
                  const In<double> &start, const In<double> &tol, const In<Index> &most_steps,
                  const Matrix &matrix, const Matrix &exact, double magnitude, bool single,
                  Index block_size, Index newton_size, bool shrinking, int threads,
                  const std::optional<In<double>> &sums, const std::optional<nb::callable> &watch) {
    const Problems problems = checked_problems(edges, signs, p, upper, b);
    require_size(signs.size(), rows, start, sums.value_or(start));
    require_size(b.shape(0), tol, most_steps);
    require(b.shape(1) > 0, "SMO needs an equality.");
    require(matrix.size == exact.size, "The two matrices differ in size.");
    require(block_size == 0 || block_size >= 8, "A block needs room for 8 variables.");
    require(std::ranges::all_of(span_of(tol), [](double each) { return each >= 0; }),
            "A tolerance must not be negative.");
    require(magnitude > 0, "The matrix's magnitude must be above 0.");

    const auto alpha = new_array<double>({start.size()});
    const auto steps = new_array<Index>({tol.size()});
    const auto gave_up = new_array<bool>({tol.size()});
    std::ranges::copy(span_of(start), alpha.data());
    Settings settings{matrix,      exact,     magnitude, single, block_size,
                      newton_size, shrinking, threads,   {}};
    if (watch) {
        settings.watch = [&](Index so_far, double gap, Index changed) {
            const AcquireGil gil;
            return nb::cast<bool>((*watch)(so_far, gap, changed));
        };
    }
    const Work work{checked(rows, matrix.size),
                    sums ? span_of(*sums) : std::span<const double>(),
                    span_of(alpha),
                    span_of(tol),
                    span_of(most_steps),
                    span_of(steps),
                    span_of(gave_up)};
    {
        const ReleaseGil released;
        solve(problems, work, settings);
    }
    return nb::make_tuple(alpha, steps, gave_up);
}

// Returns `chosen` with the extreme pair and up to `count` more variables added.
Out<bool> choose_violators(const In<double> &scores, const In<bool> &rises, const In<bool> &falls,
                           const In<bool> &chosen, Index count, double eligible,
                           std::uint32_t seed) {
    require_size(scores.size(), rises, falls, chosen);
    std::vector<State> states(scores.size());
    for (std::size_t k = 0; k < states.size(); ++k) {
        states[k] =
            (rises(k) ? can_rise : 0) | (falls(k) ? can_fall : 0) | (chosen(k) ? is_chosen : 0);
    }
    const Extremes extremes =
        dispatch([&]<Isa isa> { return find_extremes<isa>(span_of(scores), states); });
    Chooser(seed).choose(span_of(scores), states, extremes, std::min(count, 2 * std::ssize(states)),
                         eligible);
    auto marks = new_array<bool>({states.size()});
    std::ranges::transform(states, marks.data(),
                           [](State state) { return (state & is_chosen) != 0; });
    return marks;
}

// Returns the new beta. The arguments are as in `Block`, and K is overwritten.
Out<double> newton_steps(const Out2<double> &K, const In<double> &scores, const In<double> &beta,
                         const In<double> &low, const In<double> &high, Index split,
                         Index most_steps) {
    require_size(K.shape(0), scores, beta, low, high);
    require(K.shape(0) == K.shape(1), "K must be square.");
    require(0 <= split && split <= std::ssize(span_of(beta)), "The split is out of range.");
    const auto copy = [](const In<double> &values) {
        return std::vector(values.data(), values.data() + values.size());
    };
    Block block{{}, copy(beta), copy(scores), copy(low), copy(high), split};
    auto moved = new_array<double>({beta.size()});
    const ReleaseGil released;
    dispatch([&]<Isa isa> {
        return take_newton_steps<isa>(block, view_of(K), most_steps, [] {
            checkpoint();
            return true;
        });
    });
    std::ranges::copy(block.beta, moved.data());
    return moved;
}

} // namespace

void bind_smo(nb::module_ &module) {
    module.def("smo", run_smo, "edges"_a, "signs"_a, "p"_a, "upper"_a, "b"_a, "rows"_a, "start"_a,
               "tol"_a, "most_steps"_a, nb::kw_only(), "matrix"_a, "exact"_a, "magnitude"_a,
               "single"_a, "block_size"_a, "newton_size"_a, "shrinking"_a, "threads"_a,
               "sums"_a = nb::none(), "watch"_a = nb::none());
    module.def("choose_violators", choose_violators);
    module.def("newton_steps", newton_steps, "K"_a.noconvert(), "scores"_a, "beta"_a, "low"_a,
               "high"_a, "split"_a, "most_steps"_a);
}

} // namespace kernreg
