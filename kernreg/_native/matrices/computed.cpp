// A matrix whose values a program computes whenever they are asked for.
#include <ranges>

#include "matrices/kinds.hpp"
#include "tiles/kernel_values.hpp"
#include "tiles/scans.hpp"

namespace kernreg {
namespace {

class ComputedMatrix final : public MatrixWithFill<ComputedMatrix> {
  public:
    ComputedMatrix(const Program &program, Side samples, Timer &timer,
                   std::function<void(Index)> refuse)
        : MatrixWithFill(
              {.size = samples.size(), .cost = program.cost, .is_single = program.is_single}),
          program_(program), samples_(samples),
          is_in_order_(std::ranges::equal(samples.rows, std::views::iota(Index{0}, size))),
          timer_(timer), refuse_(std::move(refuse)) {}

    // A block of floats is not checked, since rounding alone can make its values infinite. The
    // product that follows it in a solver's round is.
    template <class T> void fill(Indices rows, Indices columns, View<T> out, int threads) const {
        std::vector<Index> left_memory, right_memory;
        const Indices left = in_table(rows, left_memory), right = in_table(columns, right_memory);
        timer_.time(rows.size() * columns.size(), [&] {
            kernel_block(program_, {samples_.table, left}, {samples_.table, right}, out, threads);
        });
        if constexpr (std::is_same_v<T, double>) {
            require_finite(left, out, columns.size());
        }
    }

    void product(Indices rows, Indices columns, std::span<const double> weights,
                 std::span<double> out, int threads) const override {
        std::vector<Index> left_memory, right_memory;
        const Indices left = in_table(rows, left_memory), right = in_table(columns, right_memory);
        timer_.time(rows.size() * columns.size(), [&] {
            kernel_product(program_, {samples_.table, left}, {samples_.table, right}, weights, out,
                           threads);
        });
        if (!all_finite(out)) {
            require_finite(left, {out.data(), 1}, 1);
        }
    }

  private:
    Indices in_table(Indices rows, std::vector<Index> &memory) const {
        return is_in_order_ ? rows : Indices(memory = looked_up(samples_.rows, rows));
    }

    void require_finite(Indices rows, View<double> values, std::size_t width) const {
        for (Index i = 0; !is_single && i < std::ssize(rows); ++i) {
            if (!all_finite({values[i], width})) {
                refuse_(rows[i]);
            }
        }
    }

    const Program &program_;
    Side samples_;
    bool is_in_order_; // Whether the matrix has the table's own numbers for its rows.
    Timer &timer_;
    std::function<void(Index)> refuse_;
};

} // namespace

MatrixPointer computed_matrix(const Program &program, Side samples, Timer &timer,
                              std::function<void(Index)> refuse) {
    require_fit(program, samples.table);
    return std::make_unique<ComputedMatrix>(program, samples, timer, std::move(refuse));
}

} // namespace kernreg
