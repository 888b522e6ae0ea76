// Matrices for Python, and a Python `Gram` as a matrix.
#include <algorithm>

#include "matrices/matrix.hpp"
#include "python/binding.hpp"

namespace kernreg {
namespace {

template <class T> Out<T> copy_of(std::span<const T> values) {
    auto array = new_array<T>({values.size()});
    std::ranges::copy(values, array.data());
    return array;
}

// For matrices that only Python can compute: a NumPy kernel's, a cluster's or a device's.
class PythonMatrix final : public Matrix {
  public:
    explicit PythonMatrix(const nb::object &gram)
        : Matrix({.size = nb::cast<Index>(gram.attr("size")),
                  .cost = nb::cast<double>(gram.attr("cost")),
                  .latency = nb::cast<double>(gram.attr("latency"))}),
          gram_(gram) {}

    void block(Indices rows, Indices columns, View<float> out, int /*threads*/) const override {
        copy_block(rows, columns, out);
    }

    void block(Indices rows, Indices columns, View<double> out, int /*threads*/) const override {
        copy_block(rows, columns, out);
    }

    void product(Indices rows, Indices columns, std::span<const double> weights,
                 std::span<double> out, int /*threads*/) const override {
        const AcquireGil gil;
        const auto sums = nb::cast<In<double>>(
            gram_.attr("product")(copy_of(rows), copy_of(columns), copy_of(weights)));
        require(sums.size() == out.size(), "A Gram returned a product of the wrong length.");
        std::ranges::copy(span_of(sums), out.begin());
    }

  private:
    template <class T> void copy_block(Indices rows, Indices columns, View<T> out) const {
        const AcquireGil gil;
        // A Gram uses the symmetry of a block whose rows and columns are one object.
        const nb::object left = nb::cast(copy_of(rows));
        const nb::object right =
            std::ranges::equal(rows, columns) ? left : nb::cast(copy_of(columns));
        const auto values = nb::cast<In2<T>>(gram_.attr("block")(left, right));
        require(values.shape(0) == rows.size() && values.shape(1) == columns.size(),
                "A Gram returned a block of the wrong shape.");
        for (Index i = 0; i < std::ssize(rows); ++i) {
            std::copy_n(view_of(values)[i], columns.size(), out[i]);
        }
    }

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

} // namespace

void bind_matrices(nb::module_ &module) {
    nb::class_<Matrix>(module, "Matrix")
        .def_ro("size", &Matrix::size)
        .def("block", block)
        .def("product", product);
    nb::class_<PythonMatrix, Matrix>(module, "PythonMatrix").def(nb::init<nb::object>());
}

} // namespace kernreg
