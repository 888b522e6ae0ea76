// Matrices for Python, and a Python `Gram` as a matrix.
#include <algorithm>

#include "matrices/kinds.hpp"
#include "matrices/own_products.hpp"
#include "matrices/whole.hpp"
#include "python/binding.hpp"
#include "python/problems.hpp"
#include "python/tiles.hpp"

namespace kernreg {
namespace {

template <class T> Out<T> copy_of(std::span<const T> values) {
    auto array = new_array<T>({values.size()});
    std::ranges::copy(values, array.data());
    return array;
}

// For matrices that only Python can compute: a NumPy kernel's, a cluster's or a device's.
class PythonMatrix final : public MatrixWithFill<PythonMatrix> {
  public:
    explicit PythonMatrix(const nb::object &gram)
        : MatrixWithFill({.size = nb::cast<Index>(gram.attr("size")),
                          .cost = nb::cast<double>(gram.attr("cost")),
                          .latency = nb::cast<double>(gram.attr("latency"))}),
          gram_(gram) {}

    void product(Indices rows, Indices columns, std::span<const double> weights,
                 std::span<double> out, int /*threads*/) const override {
        const AcquireGil gil;
        const auto sums = nb::cast<In<double>>(
            call(gram_.attr("product"), copy_of(rows), copy_of(columns), copy_of(weights)));
        require(sums.size() == out.size(), "A Gram returned a product of the wrong length.");
        std::ranges::copy(span_of(sums), out.begin());
    }

    template <class T>
    void fill(Indices rows, Indices columns, View<T> out, int /*threads*/) const {
        const AcquireGil gil;
        // A Gram uses the symmetry of a block whose rows and columns are one object.
        const nb::object left = nb::cast(copy_of(rows));
        const nb::object right =
            std::ranges::equal(rows, columns) ? left : nb::cast(copy_of(columns));
        const auto values = nb::cast<In2<T>>(call(gram_.attr("block"), left, right));
        require(values.shape(0) == rows.size() && values.shape(1) == columns.size(),
                "A Gram returned a block of the wrong shape.");
        for (Index i = 0; i < std::ssize(rows); ++i) {
            std::copy_n(view_of(values)[i], columns.size(), out[i]);
        }
    }

  private:
    nb::object gram_;
};

template <class T>
nb::object block_as(const Matrix &matrix, Indices rows, Indices columns, int threads) {
    const auto out = new_array<T, 2>({rows.size(), columns.size()});
    {
        const ReleaseGil released;
        matrix.block(rows, columns, view_of(out), threads);
    }
    return nb::cast(out);
}

nb::object block(const Matrix &matrix, const In<Index> &rows, const In<Index> &columns,
                 int threads) {
    const auto compute = matrix.is_single ? block_as<float> : block_as<double>;
    return compute(matrix, checked(rows, matrix.size), checked(columns, matrix.size), threads);
}

Out<double> product(const Matrix &matrix, const In<Index> &rows, const In<Index> &columns,
                    const In<double> &weights, int threads) {
    require(weights.size() == columns.size(), "Each column needs one weight.");
    const Indices left = checked(rows, matrix.size), right = checked(columns, matrix.size);
    auto out = new_array<double>({rows.size()});
    const ReleaseGil released;
    matrix.product(left, right, span_of(weights), span_of(out), threads);
    return out;
}

template <class Array> Index side_of(const Array &square) {
    require(square.shape(0) == square.shape(1), "The matrix must be square.");
    return static_cast<Index>(square.shape(0));
}

Out<double> products(const Matrix &matrix, const In<Index> &rows, const In<Index> &edges,
                     const In<double> &weights, int threads) {
    require_size(rows.size(), weights);
    const Runs runs{checked_edges(edges, rows.size())};
    const Indices all = checked(rows, matrix.size);
    auto out = new_array<double>({rows.size()});
    const ReleaseGil released;
    own_products(matrix, runs, all, span_of(weights), span_of(out), threads);
    return out;
}

Out<double> products_of_rows(const Matrix &matrix, const In<Index> &rows,
                             const In<Index> &row_edges, const In<Index> &columns,
                             const In<Index> &edges, const In<double> &weights, int threads) {
    require_size(columns.size(), weights);
    require_size(edges.size(), row_edges);
    const Runs row_runs{checked_edges(row_edges, rows.size())},
        runs{checked_edges(edges, columns.size())};
    const Indices left = checked(rows, matrix.size), right = checked(columns, matrix.size);
    auto out = new_array<double>({rows.size()});
    const ReleaseGil released;
    products_at(matrix, row_runs, left, runs, right, span_of(weights), span_of(out), threads);
    return out;
}

void write_whole_into(const Matrix &matrix, const Out2<double> &out, int threads) {
    require(side_of(out) == matrix.size, "The array must have the matrix's size.");
    const ReleaseGil released;
    write_whole(matrix, view_of(out), threads);
}

bool write_split_into(const Matrix &matrix, const Out2<float> &rounded,
                      const Out2<std::int32_t> &rest, int threads) {
    require(side_of(rounded) == matrix.size && side_of(rest) == matrix.size,
            "The arrays must have the matrix's size.");
    const ReleaseGil released;
    return write_split(matrix, view_of(rounded), view_of(rest), threads);
}

// Hands a matrix to Python, which keeps the objects that it refers to for as long as it lives.
template <class... Referred> nb::object owning(MatrixPointer matrix, const Referred &...referred) {
    nb::object result = nb::cast(matrix.release(), nb::rv_policy::take_ownership);
    result.attr("_referred") = nb::make_tuple(referred...);
    return result;
}

template <class T> nb::object stored(const In2<T> &values) {
    return owning(stored_matrix(view_of(values), side_of(values)), values);
}

nb::object split(const In2<float> &rounded, const In2<std::int32_t> &rest) {
    require(side_of(rounded) == side_of(rest), "The two parts must have one size.");
    const SplitView values{view_of(rounded), view_of(rest)};
    return owning(stored_matrix(values, side_of(rest)), rounded, rest);
}

nb::object computed(const Program &program, const PythonTable &table, const In<Index> &rows,
                    Timer &timer, const nb::callable &refuse) {
    const auto call_refuse = [function = nb::handle(refuse)](Index row) {
        const AcquireGil gil;
        call(function, row);
    };
    return owning(computed_matrix(program, {table, checked(rows, table.size)}, timer, call_refuse),
                  nb::find(program), nb::find(table), rows, nb::find(timer), refuse);
}

nb::object factored(const PythonTable &factor, const In<double> &signs) {
    require(!factor.is_sparse() && std::cmp_equal(signs.size(), factor.width),
            "The factor must be dense, with a sign for each column.");
    return owning(factored_matrix(factor, span_of(signs)), nb::find(factor), signs);
}

nb::object indexed(const Matrix &base, const In<Index> &index, bool repeats) {
    return owning(indexed_matrix(base, checked(index, base.size), repeats), nb::find(base), index);
}

nb::object shifted(const Matrix &base, const In<double> &shift) {
    require(std::cmp_equal(shift.size(), base.size), "Each row needs one shift.");
    return owning(shifted_matrix(base, span_of(shift)), nb::find(base), shift);
}

nb::object padded(const Matrix &base) {
    require(base.size > 0, "The matrix must have a row.");
    return owning(padded_matrix(base), nb::find(base));
}

nb::object cached(const Matrix &base, Index capacity, bool is_single) {
    require(0 <= capacity && capacity <= base.size, "The capacity must be from 0 to the size.");
    const auto make = is_single ? cached_matrix<float> : cached_matrix<double>;
    return owning(make(base, capacity), nb::find(base));
}

nb::dict seconds_by_thread(const Timer &timer) {
    nb::dict result;
    for (const auto &[thread, seconds] : timer.seconds()) {
        result[nb::int_(std::bit_cast<std::uintptr_t>(thread))] = seconds;
    }
    return result;
}

} // namespace

void bind_matrices(nb::module_ &module) {
    module.attr("FEW_LEFT_OUT") = few_left_out;
    nb::class_<Timer>(module, "Timer")
        .def(nb::init<>())
        .def("seconds", seconds_by_thread)
        .def("entries", &Timer::entries);
    nb::class_<Matrix>(module, "Matrix", nb::dynamic_attr())
        .def_ro("size", &Matrix::size)
        .def("block", block)
        .def("product", product)
        .def("products", products)
        .def("products_at", products_of_rows)
        .def("write_whole", write_whole_into, "out"_a.noconvert(), "threads"_a)
        .def("write_split", write_split_into, "rounded"_a.noconvert(), "rest"_a.noconvert(),
             "threads"_a);
    nb::class_<PythonMatrix, Matrix>(module, "PythonMatrix").def(nb::init<nb::object>());
    module.def("stored_matrix", stored<double>)
        .def("stored_matrix", stored<float>)
        .def("split_matrix", split)
        .def("computed_matrix", computed)
        .def("factored_matrix", factored)
        .def("indexed_matrix", indexed)
        .def("shifted_matrix", shifted)
        .def("padded_matrix", padded)
        .def("cached_matrix", cached);
}

} // namespace kernreg
