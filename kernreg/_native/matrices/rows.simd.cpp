#include "matrices/rows.hpp"

#include <cmath>
#include <vector>

#include "base/simd.hpp"
#include "base/threads.hpp"

namespace kernreg {
namespace {

using namespace simd;

// A row is read in cells of this many values. Reading whole cells beats picking single values as
// long as one value in `most_waste` is wanted.
constexpr Index cell_size = 16, most_waste = 5;
constexpr double nanoseconds_for_a_value = 0.3;

// total[at] += sum over the rows of weight * row[column_at(at)], for `at` in each range that
// `for_each_range` names. Rows are taken several at a time, and those are summed in their own
// precision.
template <class Values, class ForEachRange>
void add_rows(Values values, Indices rows, std::span<const double> weights,
              double *__restrict total, const ForEachRange &for_each_range) {
    using T = std::remove_cvref_t<decltype(values[0][0])>;
    const auto add_some = [&]<std::size_t... i>(Index first, std::index_sequence<i...>) {
        const std::array own{values[rows[first + i]]...};
        const std::array factors{static_cast<T>(weights[first + i])...};
        for_each_range([=](Index begin, Index end, auto column_at) {
            for (Index at = begin; at < end; ++at) {
                total[at] += (... + (factors[i] * own[i][column_at(at)]));
            }
        });
    };
    constexpr Index several = std::is_same_v<Values, SplitView> ? 4 : 8;
    Index first = 0;
    for (; first + several <= std::ssize(rows); first += several) {
        add_some(first, std::make_index_sequence<several>{});
    }
    for (; first < std::ssize(rows); ++first) {
        add_some(first, std::make_index_sequence<1>{});
    }
}

// The cells that hold any of the columns, in rising order.
std::vector<Index> cells_of(Indices columns, Index width) {
    std::vector<char> is_wanted(divide_up(width, cell_size));
    for (const Index column : columns) {
        is_wanted[static_cast<std::size_t>(column) / cell_size] = 1;
    }
    std::vector<Index> cells;
    for (Index cell = 0; cell < std::ssize(is_wanted); ++cell) {
        if (is_wanted[cell]) {
            cells.push_back(cell);
        }
    }
    return cells;
}

// The ranges of columns that neighbouring cells make up.
std::vector<std::pair<Index, Index>> stretches_of(Indices cells, Index width) {
    std::vector<std::pair<Index, Index>> stretches;
    for (const Index cell : cells) {
        if (stretches.empty() || stretches.back().second != cell * cell_size) {
            stretches.emplace_back(cell * cell_size, 0);
        }
        stretches.back().second = std::min((cell + 1) * cell_size, width);
    }
    return stretches;
}

} // namespace

template <Isa isa, class Values>
void combine_rows(Values values, Index width, Indices rows, std::span<const double> weights,
                  Indices columns, std::span<double> out, int threads) {
    const double nanoseconds = nanoseconds_for_a_value * static_cast<double>(rows.size());
    const bool are_few = std::ssize(columns) <= 2 * cell_size;
    const std::vector<Index> cells = are_few ? std::vector<Index>() : cells_of(columns, width);
    if (are_few || std::ssize(cells) * cell_size > most_waste * std::ssize(columns)) {
        std::ranges::fill(out, 0);
        parallel_ranges(
            std::ssize(columns), 256, 3 * nanoseconds, threads, [&](Index first, Index count) {
                add_rows(values, rows, weights, out.data(), [&](auto add) {
                    add(first, first + count, [columns](Index at) { return columns[at]; });
                });
            });
        return;
    }
    const Buffer<double> total(width);
    // A share of fewer cells would be too short a run for the processor to fetch ahead.
    constexpr Index fewest_cells = 32;
    parallel_ranges(std::ssize(cells), fewest_cells, cell_size * nanoseconds, threads,
                    [&](Index first, Index count) {
                        const auto stretches =
                            stretches_of(Indices(cells).subspan(first, count), width);
                        for (const auto &[begin, end] : stretches) {
                            std::fill(total.data() + begin, total.data() + end, 0);
                        }
                        add_rows(values, rows, weights, total.data(), [&](auto add) {
                            for (const auto &[begin, end] : stretches) {
                                add(begin, end, [](Index at) { return at; });
                            }
                        });
                    });
    std::ranges::transform(columns, out.begin(), [&](Index column) { return total[column]; });
}

template <Isa isa>
void dot_rows(View<const double> values, Indices rows, std::span<const double> vector,
              double *out) {
    constexpr Index step = lanes<double>;
    const Index width = std::ssize(vector);
    for (const Index number : rows) {
        const double *row = values[number];
        Vector<double> even{}, odd{};
        Index k = 0;
        for (; k + 2 * step <= width; k += 2 * step) {
            even += load(row + k) * load(&vector[k]);
            odd += load(row + k + step) * load(&vector[k + step]);
        }
        double total = sum(even + odd);
        for (; k < width; ++k) {
            total += row[k] * vector[k];
        }
        *out++ = total;
    }
}

template <Isa isa>
void transpose_block(View<const double> values, Index height, Index width, View<double> out) {
    copy_transposed(values, height, width, out);
}

template <Isa isa>
bool split_block(View<const double> values, Index height, Index width, View<float> rounded,
                 View<std::int32_t> rest) {
    // Between these two, a float is a normal number.
    constexpr double tiny = 0x1p-126, huge = 0x1p127;
    Index overflows = 0;
    for (Index i = 0; i < height; ++i) {
        for (Index j = 0; j < width; ++j) {
            const double size = std::abs(values[i][j]), value = size < tiny ? 0 : values[i][j];
            const auto near = static_cast<float>(value);
            rounded[i][j] = near;
            rest[i][j] = static_cast<std::int32_t>(std::bit_cast<std::uint64_t>(value) -
                                                   std::bit_cast<std::uint64_t>(double{near}));
            overflows += size > huge ? 1 : 0;
        }
    }
    return overflows == 0;
}

template void combine_rows<target>(View<const float>, Index, Indices, std::span<const double>,
                                   Indices, std::span<double>, int);
template void combine_rows<target>(View<const double>, Index, Indices, std::span<const double>,
                                   Indices, std::span<double>, int);
template void combine_rows<target>(SplitView, Index, Indices, std::span<const double>, Indices,
                                   std::span<double>, int);
template void dot_rows<target>(View<const double>, Indices, std::span<const double>, double *);
template void transpose_block<target>(View<const double>, Index, Index, View<double>);
template bool split_block<target>(View<const double>, Index, Index, View<float>,
                                  View<std::int32_t>);

} // namespace kernreg
