#include "tiles/kernel_values.hpp"

#include <numeric>
#include <stdexcept>
#include <vector>

#include "base/threads.hpp"
#include "tiles/sweep.hpp"

namespace kernreg {
namespace {

// A thread's share is a multiple of this, which fills the strips of every instruction set.
constexpr Index share_step = 64;
// Laying a sample out costs about as much as this many of its entries.
constexpr Index layout_entries = 16;
// So few rows would leave most vector lanes of a product empty.
constexpr Index few_rows = 4;
// With fewer columns, a product's triangle has too few shares for the threads.
constexpr Index fewest_mirrored = 1000;

void run_sweep(const Program &program, Side tall, Side wide, Destination out,
               bool mirrored = false) {
    dispatch([&]<Isa isa> { sweep<isa>(program, tall, wide, out, mirrored); });
}

// Cuts one side into shares. Each of them prepares all of the other side anew.
void share_out(const Program &program, Side cut, Side whole, int threads,
               const std::function<void(Index, Index)> &task) {
    const double nanoseconds = program.cost * static_cast<double>(whole.size() + layout_entries);
    // Sparse rows take long to prepare, so their shares are few.
    const Index most_shares = program.is_sparse ? 6 * Index{usable(threads)} : cut.size();
    const Index step = round_up(divide_up(cut.size() + 1, most_shares + 1), share_step);
    parallel_ranges(cut.size(), step, nanoseconds, threads, task);
}

void plain_product(const Program &program, Side rows, Side columns, std::span<const double> weights,
                   std::span<double> out, int threads) {
    std::ranges::fill(out, 0);
    share_out(program, rows, columns, threads, [&](Index first, Index count) {
        run_sweep(program, columns, rows.part(first, count),
                  WeightedSums{weights.data(), &out[first]});
    });
}

// out = K[own, own] weights, from the lower triangle. Each share of the columns has sums of its
// own, which are added in order, so that the result does not depend on the threads.
void symmetric_product(const Program &program, Side own, std::span<const double> weights,
                       std::span<double> out, int threads) {
    const Index size = own.size(), step = round_up(std::max<Index>(size / 64, 256), share_step);
    std::vector<std::vector<double>> sums(divide_up(size, step));
    parallel_for(std::ssize(sums), threads, [&](Index share) {
        const Index first = share * step;
        sums[share].resize(size - first);
        run_sweep(program, own.part(first, size), own.part(first, step),
                  WeightedSums{&weights[first], sums[share].data()}, true);
    });
    std::ranges::fill(out, 0);
    for (const std::vector<double> &part : sums) {
        const std::span<double> total = out.last(part.size());
        std::ranges::transform(total, part, total.begin(), std::plus());
    }
}

// For the product of all rows with the support vectors, which are among them.
void product_with_own_rows(const Program &program, Side rows, Side columns,
                           std::span<const double> weights, std::span<double> out, int threads) {
    constexpr Index none = -1;
    std::vector<Index> place_of(rows.table.size, none), others;
    for (Index j = 0; j < columns.size(); ++j) {
        place_of[columns.rows[j]] = j;
    }
    for (const Index row : rows.rows) {
        if (place_of[row] == none) {
            place_of[row] = columns.size() + std::ssize(others);
            others.push_back(row);
        }
    }
    // The triangle must cost less than the rows that it spares.
    if (2 * (rows.size() - std::ssize(others)) <= columns.size()) {
        plain_product(program, rows, columns, weights, out, threads);
        return;
    }
    std::vector<double> sums(columns.size() + others.size());
    symmetric_product(program, columns, weights, std::span(sums).first(columns.size()), threads);
    if (!others.empty()) {
        plain_product(program, {rows.table, others}, columns, weights,
                      std::span(sums).last(others.size()), threads);
    }
    std::ranges::transform(rows.rows, out.begin(), [&](Index row) { return sums[place_of[row]]; });
}

} // namespace

void require_fit(const Program &program, const Table &table) {
    if (table.width != program.width || table.is_sparse() != program.is_sparse ||
        table.per_sample_kinds < program.per_sample_kinds) {
        throw std::invalid_argument("The table does not have the form that the program reads.");
    }
}

template <class T>
void kernel_block(const Program &program, Side rows, Side columns, View<T> out, int threads) {
    if (&rows.table == &columns.table && std::ranges::equal(rows.rows, columns.rows)) {
        share_out(program, columns, rows.part(0, rows.size() / 2), threads,
                  [&](Index first, Index count) {
                      run_sweep(program, rows.part(first, rows.size()), columns.part(first, count),
                                out.from(first, first), true);
                  });
    } else if (rows.size() > 2 * columns.size()) {
        share_out(program, rows, columns, threads, [&](Index first, Index count) {
            run_sweep(program, rows.part(first, count), columns, out.from(first, 0));
        });
    } else {
        share_out(program, columns, rows, threads, [&](Index first, Index count) {
            run_sweep(program, rows, columns.part(first, count), out.from(0, first));
        });
    }
}

template void kernel_block(const Program &, Side, Side, View<float>, int);
template void kernel_block(const Program &, Side, Side, View<double>, int);

void kernel_product(const Program &program, Side rows, Side columns,
                    std::span<const double> weights, std::span<double> out, int threads) {
    if (rows.size() <= few_rows) {
        const Buffer<double> values(rows.size() * columns.size());
        const View<double> block{values.data(), columns.size()};
        kernel_block(program, rows, columns, block, threads);
        for (Index i = 0; i < rows.size(); ++i) {
            out[i] = std::transform_reduce(weights.begin(), weights.end(), block[i], 0.0);
        }
        return;
    }
    const bool may_mirror = &rows.table == &columns.table && columns.size() >= fewest_mirrored &&
                            rows.size() < 16 * columns.size();
    (may_mirror ? product_with_own_rows : plain_product)(program, rows, columns, weights, out,
                                                         threads);
}

} // namespace kernreg
