// The loops around a fit: posing class pairs, assembling and checking a model, votes,
// probabilities.
#include <numeric>
#include <utility>

#include "python/problems.hpp"
#include "svm/class_pairs.hpp"
#include "svm/decisions.hpp"
#include "svm/duals.hpp"

namespace kernreg {
namespace {

template <class T, int axes> Out<T, axes> zeros(std::initializer_list<std::size_t> shape) {
    auto array = new_array<T, axes>(shape);
    std::fill_n(array.data(), array.size(), 0);
    return array;
}

std::size_t pairs_among(std::size_t classes) { return count_pairs(static_cast<Index>(classes)); }

template <class T> void require_total(const In<T> &sizes, std::size_t total) {
    const auto is_possible = [&](T size) { return static_cast<std::size_t>(size) <= total; };
    require(std::ranges::all_of(span_of(sizes), is_possible) &&
                std::cmp_equal(std::accumulate(sizes.data(), sizes.data() + sizes.size(), Index{0}),
                               total),
            "The classes' sizes do not add up.");
}

Variables variables_of(const In<double> &p, const In<double> &lower, const In<double> &upper,
                       const In<double> &costs) {
    require_size(p.size(), lower, upper, costs.size() == 1 ? p : costs);
    return {span_of(p), span_of(lower), span_of(upper), span_of(costs)};
}

nb::tuple check_variables(const In<double> &p, const In<double> &lower, const In<double> &upper,
                          const In<double> &costs) {
    const Variables variables = variables_of(p, lower, upper, costs);
    return nb::make_tuple(variables.are_costs_sound(), variables.first_without_room());
}

// Returns the linear term, the upper bounds, and whether each variable keeps to its sign.
nb::tuple fold_signs(const In<double> &signs, const In<double> &p, const In<double> &lower,
                     const In<double> &upper, const In<double> &costs) {
    require_size(p.size(), signs);
    const auto linear = new_array<double>({p.size()}), most = new_array<double>({p.size()});
    const bool is_one_sided =
        variables_of(p, lower, upper, costs).fold_signs(span_of(signs), linear.data(), most.data());
    return nb::make_tuple(linear, most, is_one_sided);
}

// Returns the edges, rows and signs.
nb::tuple pairs_of(const In<Index> &by_class, const In<Index> &class_sizes) {
    require(class_sizes.size() > 0, "There are no classes.");
    require_total(class_sizes, by_class.size());
    const std::size_t variables = by_class.size() * (class_sizes.size() - 1);
    const Indices sorted = checked(by_class, std::ssize(span_of(by_class)));
    const auto edges = new_array<Index>({pairs_among(class_sizes.size()) + 1});
    const auto rows = new_array<Index>({variables});
    const auto signs = new_array<double>({variables});
    list_pairs(sorted, span_of(class_sizes), {span_of(edges), span_of(rows), span_of(signs)});
    return nb::make_tuple(edges, rows, signs);
}

// Returns the support's rows, its size by class, and the coefficient table.
nb::tuple arrange_pairs(const In<Index> &edges, const In<Index> &rows, const In<double> &signs,
                        const In<double> &coefficients, const In<Index> &labels,
                        std::size_t classes) {
    require(classes >= 2 && classes <= labels.size(), "There must be two classes or more.");
    require_size(pairs_among(classes) + 1, edges);
    require_size(rows.size(), signs, coefficients);
    const Pairs pairs{checked_edges(edges, rows.size()), checked(rows, std::ssize(span_of(labels))),
                      span_of(signs)};
    const auto sizes = zeros<std::int32_t, 1>({classes});
    const std::vector<Index> used = find_nonzero(span_of(coefficients));
    const std::vector<Index> found = find_support(
        pairs.rows, used, checked(labels, static_cast<Index>(classes)), span_of(sizes));
    const auto support = new_array<Index>({found.size()});
    std::ranges::copy(found, support.data());
    const auto table = zeros<double, 2>({classes - 1, found.size()});
    fill_table(pairs, span_of(coefficients), used, found, static_cast<Index>(classes),
               view_of(table));
    return nb::make_tuple(support, sizes, table);
}

Out2<double> sum_by_pair(const In2<double> &table, const In<std::int32_t> &class_sizes,
                         const In2<double> &terms) {
    require(table.shape(0) + 1 == class_sizes.size() && table.shape(1) == terms.shape(0),
            "The table does not match the classes or the terms.");
    require_total(class_sizes, terms.shape(0));
    auto out = zeros<double, 2>({pairs_among(class_sizes.size()), terms.shape(1)});
    const ReleaseGil released;
    add_by_pair(view_of(table), span_of(class_sizes), view_of(terms), view_of(out));
    return out;
}

// Returns the votes and the confidence.
nb::tuple count_votes(const In2<double> &values, std::uint32_t classes, bool with_confidence) {
    require(values.shape(0) == pairs_among(classes), "Each pair of classes needs a row of values.");
    const auto votes = zeros<double, 2>({classes, values.shape(1)});
    const auto confidence = zeros<double, 2>({classes, with_confidence ? values.shape(1) : 0});
    {
        const ReleaseGil released;
        add_votes(view_of(values), classes, view_of(votes), view_of(confidence));
    }
    return nb::make_tuple(votes, confidence);
}

Out2<double> couple_pairs(const In2<double> &shares, const In<Index> &order) {
    require(shares.shape(1) == pairs_among(order.size()), "Each pair of classes needs a column.");
    const Indices classes = checked(order, std::ssize(span_of(order)));
    auto out = new_array<double, 2>({shares.shape(0), order.size()});
    const ReleaseGil released;
    couple(view_of(shares), static_cast<Index>(shares.shape(0)), classes, view_of(out));
    return out;
}

// Keeps the arrays that a `Decisions` refers to.
class PythonDecisions {
  public:
    PythonDecisions(const In<Index> &edges, const In<double> &signs, const In<double> &p,
                    const In<double> &upper, const In2<double> &b, const In<double> &alpha,
                    const In<double> &sums, const In<double> &intercepts, const In<double> &scales,
                    int threads)
        : edges_(edges), b_(b), arrays_{signs, p, upper, alpha, sums, intercepts, scales},
          decisions_{checked_problems(edges, signs, p, upper, b),
                     span_of(alpha),
                     span_of(sums),
                     span_of(intercepts),
                     span_of(scales),
                     threads} {
        require_size(signs.size(), alpha, sums);
        require_size(b.shape(0), intercepts, scales);
    }

    // Returns the fields of `Primal`, the slacks and the margins.
    nb::tuple margins() const {
        const auto slacks = new_array<double>({decisions_.alpha.size()}), widths = per_problem();
        Primal primal;
        {
            const ReleaseGil released;
            primal = measure_margins(decisions_, span_of(slacks), span_of(widths));
        }
        return nb::make_tuple(primal.objective, primal.is_hinge, slacks, widths);
    }

    // Returns the trial rows and the violations.
    nb::tuple trial_rows(const In<Index> &rows, Index data_rows, const In<double> &ridges,
                         const In<double> &rho, std::size_t count) const {
        require_size(decisions_.scales.size(), rho);
        const auto chosen = new_array<Index>({count});
        const auto violations = per_problem();
        const Trial to_fill = trial(rows, data_rows, ridges, chosen);
        {
            const ReleaseGil released;
            choose_trial_rows(decisions_, span_of(rho), to_fill, span_of(violations));
        }
        return nb::make_tuple(chosen, violations);
    }

    Out<double> errors(const In<Index> &rows, Index data_rows, const In<double> &ridges,
                       const Out<Index> &chosen, const In2<double> &predicted) const {
        require(predicted.shape(0) == decisions_.scales.size() &&
                    predicted.shape(1) == chosen.size(),
                "Each problem needs a value for each trial row.");
        auto found = per_problem();
        const Trial filled = trial(rows, data_rows, ridges, chosen);
        {
            const ReleaseGil released;
            measure_errors(decisions_, filled, view_of(predicted), span_of(found));
        }
        return found;
    }

  private:
    Out<double> per_problem() const { return new_array<double>({decisions_.scales.size()}); }

    Trial trial(const In<Index> &rows, Index data_rows, const In<double> &ridges,
                const Out<Index> &chosen) const {
        require_size(decisions_.alpha.size(), rows, ridges);
        require(chosen.size() > 0 && data_rows < (Index{1} << 40),
                "The trial's size is out of range.");
        return {checked(rows, data_rows), data_rows, span_of(chosen), span_of(ridges)};
    }

    In<Index> edges_;
    In2<double> b_;
    std::array<In<double>, 7> arrays_;
    Decisions decisions_;
};

} // namespace

void bind_svm(nb::module_ &module) {
    module.def("check_variables", check_variables).def("fold_signs", fold_signs);
    module.def("list_pairs", pairs_of);
    module.def("arrange_pairs", arrange_pairs);
    module.def("sum_by_pair", sum_by_pair);
    module.def("count_votes", count_votes);
    module.def("couple", couple_pairs);
    using Values = const In<double> &;
    nb::class_<PythonDecisions>(module, "Decisions")
        .def(nb::init<const In<Index> &, Values, Values, Values, const In2<double> &, Values,
                      Values, Values, Values, int>())
        .def("margins", &PythonDecisions::margins)
        .def("trial_rows", &PythonDecisions::trial_rows)
        .def("errors", &PythonDecisions::errors);
}

} // namespace kernreg
