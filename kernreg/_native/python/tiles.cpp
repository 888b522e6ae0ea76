// Tables, programs and their kernel values for Python.
#include "python/tiles.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "tiles/copies.hpp"
#include "tiles/kernel_values.hpp"
#include "tiles/scans.hpp"

namespace kernreg {
namespace {

// From (name, operands, first, last, parameters, address), where an operand is
// (step, factor, offset).
Step step_from(nb::handle fields) {
    Step step = step_named(nb::cast<std::string_view>(fields[0]));
    std::size_t count = 0;
    for (const nb::handle operand : fields[1]) {
        step.operands.at(count++) = {nb::cast<int>(operand[0]), nb::cast<double>(operand[1]),
                                     nb::cast<double>(operand[2])};
    }
    step.first = nb::cast<Index>(fields[2]);
    step.last = nb::cast<Index>(fields[3]);
    step.parameters = nb::cast<std::vector<double>>(fields[4]);
    step.callback = std::bit_cast<Callback>(nb::cast<std::uintptr_t>(fields[5]));
    return step;
}

void make_program(Program *program, const nb::list &recorded, Index width, bool is_sparse,
                  double cost) {
    std::vector<Step> steps;
    for (const nb::handle fields : recorded) {
        steps.push_back(step_from(fields));
    }
    new (program) Program(std::move(steps), width, is_sparse, cost);
}

Program in_single_precision(const Program &program, const In<double> &origin, double cost) {
    return program.in_single_precision({origin.data(), origin.data() + origin.size()}, cost);
}

Side side_of(const Program &program, const Table &table, const In<Index> &rows) {
    require_fit(program, table);
    return {table, checked(rows, table.size)};
}

template <class T>
nb::object block_as(const Program &program, Side rows, Side columns, int threads) {
    const auto out = new_array<T, 2>({rows.rows.size(), columns.rows.size()});
    {
        const ReleaseGil released;
        kernel_block(program, rows, columns, view_of(out), threads);
    }
    return nb::cast(out);
}

nb::object block(const Program &program, const PythonTable &left, const In<Index> &rows,
                 const PythonTable &right, const In<Index> &columns, int threads) {
    const auto compute = program.is_single ? block_as<float> : block_as<double>;
    return compute(program, side_of(program, left, rows), side_of(program, right, columns),
                   threads);
}

Out2<double> product(const Program &program, const PythonTable &left, const In<Index> &rows,
                     const PythonTable &right, const In<Index> &columns, const In2<double> &weights,
                     int threads) {
    require(weights.shape(1) == columns.size(), "Each column needs one weight.");
    const Side one = side_of(program, left, rows), other = side_of(program, right, columns);
    auto out = new_array<double, 2>({weights.shape(0), rows.size()});
    const ReleaseGil released;
    for (Index output = 0; std::cmp_less(output, weights.shape(0)); ++output) {
        kernel_product(program, one, other, {view_of(weights)[output], columns.size()},
                       {view_of(out)[output], rows.size()}, threads);
    }
    return out;
}

// Returns the mean and the variance of each column.
nb::tuple moments(const In2<double> &rows, const In<double> &shares) {
    require(shares.size() == rows.shape(0), "Each row needs one share.");
    const auto mean = new_array<double>({rows.shape(1)}),
               variance = new_array<double>({rows.shape(1)});
    {
        const ReleaseGil released;
        dispatch([&]<Isa isa> {
            find_moments<isa>(view_of(rows), span_of(shares), span_of(mean), span_of(variance));
        });
    }
    return nb::make_tuple(mean, variance);
}

// Returns the values, features and starts of the CSR form.
nb::tuple compressed(const In2<double> &rows) {
    return dispatch([&]<Isa isa> {
        const auto count = static_cast<std::size_t>(count_non_zeros<isa>(span_of(rows)));
        const auto values = new_array<double>({count});
        const auto features = new_array<std::int32_t>({count});
        const auto starts = new_array<Index>({rows.shape(0) + 1});
        compress<isa>(view_of(rows), span_of(values), features.data(), span_of(starts));
        return nb::make_tuple(values, features, starts);
    });
}

Out<Index> first_copies(const PythonTable &table, int threads) {
    auto first = new_array<Index>({static_cast<std::size_t>(table.size)});
    const ReleaseGil released;
    find_first_copies(table, span_of(first), threads);
    return first;
}

} // namespace

PythonTable::PythonTable(const In2<double> &dense, const std::optional<In2<double>> &own_numbers)
    : arrays_{nb::ndarray<nb::ro>(dense)} {
    size = static_cast<Index>(dense.shape(0));
    width = static_cast<Index>(dense.shape(1));
    values = span_of(dense);
    set_per_sample(own_numbers);
}

PythonTable::PythonTable(const In<double> &non_zeros, const In<std::int32_t> &columns,
                         const In<Index> &row_starts, Index table_width,
                         const std::optional<In2<double>> &own_numbers)
    : arrays_{nb::ndarray<nb::ro>(non_zeros), nb::ndarray<nb::ro>(columns),
              nb::ndarray<nb::ro>(row_starts)} {
    values = span_of(non_zeros);
    features = span_of(columns);
    starts = checked(row_starts, std::ssize(values) + 1);
    size = std::ssize(starts) - 1;
    width = table_width;
    require(size >= 0 && width >= 0 && features.size() == values.size() &&
                std::ranges::is_sorted(starts),
            "The arrays are not those of a CSR matrix.");
    const auto is_inside = [&](Index feature) { return 0 <= feature && feature < width; };
    require(std::ranges::all_of(features, is_inside),
            "A sparse matrix names a column that it does not have.");
    set_per_sample(own_numbers);
}

void PythonTable::set_per_sample(const std::optional<In2<double>> &own_numbers) {
    if (own_numbers) {
        require(std::cmp_equal(own_numbers->shape(1), size), "Each sample needs its own numbers.");
        arrays_.emplace_back(*own_numbers);
        per_sample = view_of(*own_numbers);
        per_sample_kinds = static_cast<Index>(own_numbers->shape(0));
    }
}

void bind_tiles(nb::module_ &module) {
    using OwnNumbers = const std::optional<In2<double>> &;
    nb::class_<PythonTable>(module, "Table")
        .def(nb::init<const In2<double> &, OwnNumbers>(), "values"_a, "per_sample"_a = nb::none())
        .def(nb::init<const In<double> &, const In<std::int32_t> &, const In<Index> &, Index,
                      OwnNumbers>(),
             "values"_a, "features"_a, "starts"_a, "width"_a, "per_sample"_a = nb::none());
    nb::class_<Program>(module, "Program")
        .def("__init__", make_program)
        .def("in_single_precision", in_single_precision)
        .def("block", block)
        .def("product", product);
    module.def("function_names", function_names);
    module.def("moments", moments).def("compressed", compressed).def("first_copies", first_copies);
    module.def("all_finite", [](const In2<double> &values) { return all_finite(span_of(values)); });
}

} // namespace kernreg
