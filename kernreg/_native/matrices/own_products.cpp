// A term is a column of the matrix times a variable. Folds that leave few rows out have most of
// their terms in common, since variables at a bound stay there. So such terms are summed once for
// several problems. Nothing is subtracted, so the rounding is that of any other order of the terms.
#include "matrices/own_products.hpp"

#include <algorithm>
#include <vector>

namespace kernreg {
namespace {

// So many consecutive problems share one sum. With more, fewer terms are common to all.
constexpr Index neighbours = 20;

// Columns, and weights that are not 0.
struct Terms {
    std::vector<Index> columns;
    std::vector<double> weights;

    template <class IsWanted>
    Terms(Indices rows, std::span<const double> given, const IsWanted &is_wanted)
        : columns(rows.size()), weights(rows.size()) {
        std::size_t count = 0;
        for (std::size_t k = 0; k < rows.size(); ++k) {
            columns[count] = rows[k];
            weights[count] = given[k];
            count += ((given[k] != 0) & is_wanted(rows[k])) ? 1 : 0;
        }
        columns.resize(count);
        weights.resize(count);
    }

    Terms(Indices rows, std::span<const double> given)
        : Terms(rows, given, [](Index) { return true; }) {}

    void sum(const Matrix &matrix, Indices rows, std::span<double> out, int threads) const {
        if (columns.empty() || rows.empty()) {
            std::ranges::fill(out, 0);
        } else {
            matrix.product(rows, columns, weights, out, threads);
        }
    }
};

// For each row of the matrix. Both are empty if too few terms are common.
struct Common {
    std::vector<double> weights, sums;
};

Common sum_common_terms(const Matrix &matrix, Runs runs, Indices rows,
                        std::span<const double> weights, int threads) {
    const Index variables = runs.edges.back() - runs.edges.front();
    const double fewest_rows = (1 - few_left_out) * double(matrix.size);
    if (runs.size() < 3 || double(variables) < double(runs.size()) * fewest_rows) {
        return {};
    }
    Common common{std::vector<double>(matrix.size), std::vector<double>(matrix.size)};
    std::vector<double> by_row(matrix.size);
    std::vector<Index> last_with_row(matrix.size, -1);
    Index too_few = 0;
    for (Index k = 0; k < runs.size(); ++k) {
        std::ranges::fill(by_row, 0);
        for (Index v = runs.edges[k]; v < runs.edges[k + 1]; ++v) {
            by_row[rows[v]] += weights[v];
            last_with_row[rows[v]] = k;
        }
        Index count = 0;
        for (Index row = 0; row < matrix.size; ++row) {
            common.weights[row] = k == 0 || common.weights[row] == by_row[row] ? by_row[row] : 0;
            count += common.weights[row] != 0 ? 1 : 0;
        }
        too_few = k == 0 ? count / 4 : too_few;
        if (count <= too_few || double(std::ranges::count(last_with_row, k)) < fewest_rows) {
            return {};
        }
    }
    const std::vector<Index> everything = numbers_below(matrix.size);
    Terms(everything, common.weights).sum(matrix, everything, common.sums, threads);
    return common;
}

} // namespace

void own_products(const Matrix &matrix, Runs runs, Indices rows, std::span<const double> weights,
                  std::span<double> out, int threads) {
    const double length = double(rows.size()) / double(runs.size() + 1);
    const double nanoseconds = (8 + length / 4) * (0.5 + matrix.cost); // A guess, for each row.
    std::vector<Common> commons(divide_up(runs.size(), neighbours));
    if (4 * length >= double(matrix.size)) { // Class pairs are too small to have common terms.
        parallel_ranges(
            std::ssize(commons), 1, length * nanoseconds, threads, [&](Index first, Index count) {
                for (Index group = first; group < first + count; ++group) {
                    const Runs some{part_of(runs.edges, group * neighbours, neighbours + 1)};
                    commons[group] = sum_common_terms(matrix, some, rows, weights, threads);
                }
            });
    }
    runs.for_each(nanoseconds, threads, [&](Index k) {
        const Common &common = commons[k / neighbours];
        const Indices own = runs.part(rows, k);
        const std::span<double> sums = runs.part(out, k);
        const Terms terms(own, runs.part(weights, k), [&](Index row) {
            return common.weights.empty() || common.weights[row] == 0;
        });
        terms.sum(matrix, own, sums, threads);
        for (Index v = 0; !common.sums.empty() && v < std::ssize(own); ++v) {
            sums[v] += common.sums[own[v]];
        }
    });
}

void products_at(const Matrix &matrix, Runs row_runs, Indices rows, Runs runs, Indices columns,
                 std::span<const double> weights, std::span<double> out, int threads) {
    const double height = 8 + double(rows.size()) / double(runs.size() + 1);
    runs.for_each(height * (0.5 + matrix.cost) / 2, threads, [&](Index k) {
        Terms(runs.part(columns, k), runs.part(weights, k))
            .sum(matrix, row_runs.part(rows, k), row_runs.part(out, k), threads);
    });
}

} // namespace kernreg
