// Matrices that read their values, or a factor of them, from memory.
#include "base/threads.hpp"
#include "matrices/kinds.hpp"
#include "tiles/kernel_values.hpp"

namespace kernreg {
namespace {

template <class Values> class StoredMatrix final : public MatrixWithFill<StoredMatrix<Values>> {
  public:
    StoredMatrix(Values values, Index rows)
        : MatrixWithFill<StoredMatrix>(
              {.size = rows, .is_single = std::is_same_v<Values, View<const float>>}),
          values_(values) {}

    template <class T> void fill(Indices rows, Indices columns, View<T> out, int threads) const {
        const auto nanoseconds = static_cast<double>(columns.size());
        parallel_ranges(std::ssize(rows), 1, nanoseconds, threads, [&](Index first, Index count) {
            gather(values_, rows.subspan(first, count), columns, out.from(first, 0));
        });
    }

    // By symmetry, a column is a row.
    void product(Indices rows, Indices columns, std::span<const double> weights,
                 std::span<double> out, int threads) const override {
        dispatch([&]<Isa isa> {
            combine_rows<isa>(values_, this->size, columns, weights, rows, out, threads);
        });
    }

    std::optional<StoredValues> in_memory(Indices rows, std::span<Index> places) const override {
        if constexpr (std::is_same_v<Values, SplitView>) {
            return std::nullopt;
        } else {
            std::ranges::copy(rows, places.begin());
            return values_;
        }
    }

  private:
    Values values_;
};

// A product goes through the weight vector, so it costs (rows + columns) x rank.
class FactoredMatrix final : public MatrixWithFill<FactoredMatrix> {
  public:
    FactoredMatrix(const Table &factor, std::span<const double> signs)
        : MatrixWithFill({.size = factor.size}), factor_(factor), signs_(signs),
          dot_({{.operation = Operation::dot, .last = factor.width}}, factor.width, false,
               0.2 + nanoseconds_for_a_term * static_cast<double>(factor.width)) {}

    template <class T> void fill(Indices rows, Indices columns, View<T> out, int threads) const {
        if (std::ranges::all_of(signs_, [](double sign) { return sign == 1; })) {
            kernel_block(dot_, {factor_, rows}, {factor_, columns}, out, threads);
            return;
        }
        const Index rank = factor_.width, count = std::ssize(rows);
        std::vector<double> values(count * rank);
        for (Index i = 0; i < count; ++i) {
            std::transform(signs_.begin(), signs_.end(), factor_.dense_row(rows[i]),
                           values.data() + i * rank, std::multiplies());
        }
        const Table with_signs{.size = count, .width = rank, .values = values};
        kernel_block(dot_, {with_signs, numbers_below(count)}, {factor_, columns}, out, threads);
    }

    void product(Indices rows, Indices columns, std::span<const double> weights,
                 std::span<double> out, int threads) const override {
        const Index rank = factor_.width;
        const View<const double> values{factor_.values.data(), rank};
        std::vector<double> direction(rank);
        dispatch([&]<Isa isa> {
            combine_rows<isa>(values, rank, columns, weights, numbers_below(rank), direction,
                              threads);
            std::ranges::transform(direction, signs_, direction.begin(), std::multiplies());
            parallel_ranges(std::ssize(rows), 8, 5 * dot_.cost, threads,
                            [&](Index first, Index count) {
                                dot_rows<isa>(values, rows.subspan(first, count), direction,
                                              out.data() + first);
                            });
        });
    }

  private:
    static constexpr double nanoseconds_for_a_term = 0.05;

    Table factor_;
    std::span<const double> signs_;
    Program dot_;
};

} // namespace

template <class Values> MatrixPointer stored_matrix(Values values, Index size) {
    return std::make_unique<StoredMatrix<Values>>(values, size);
}

template MatrixPointer stored_matrix(View<const float>, Index);
template MatrixPointer stored_matrix(View<const double>, Index);
template MatrixPointer stored_matrix(SplitView, Index);

MatrixPointer factored_matrix(const Table &factor, std::span<const double> signs) {
    return std::make_unique<FactoredMatrix>(factor, signs);
}

} // namespace kernreg
