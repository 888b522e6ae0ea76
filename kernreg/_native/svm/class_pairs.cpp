#include "svm/class_pairs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "base/threads.hpp"

namespace kernreg {
namespace {

// The pair that a class's support vectors serve with this row of the coefficient table.
Index pair_of(Index own, Index row, Index classes) {
    const Index i = std::min(own, row), j = row >= own ? row + 1 : own;
    return i * (2 * classes - i - 3) / 2 + j - 1;
}

// With Q[i][i] = the sum of r[j][i]^2 and Q[i][j] = -r[i][j] r[j][i], the task is to minimise p'Qp
// subject to sum(p) = 1. At the optimum, every entry of Qp equals p'Qp.
void couple_one(View<const double> Q, Indices order, std::span<double> Qp, double *p) {
    const Index classes = std::ssize(order);
    std::fill_n(p, classes, 1 / double(classes));
    for (Index sweep = 0; sweep < std::max<Index>(100, classes); ++sweep) {
        for (Index i = 0; i < classes; ++i) {
            Qp[i] = std::transform_reduce(p, p + classes, Q[i], 0.0);
        }
        double level = std::transform_reduce(Qp.begin(), Qp.end(), p, 0.0);
        const auto is_level = [&](double value) {
            return std::abs(value - level) < 0.005 / double(classes);
        };
        if (std::ranges::all_of(Qp, is_level)) {
            return;
        }
        for (const Index i : order) {
            const double change = (level - Qp[i]) / Q[i][i], shrink = 1 / (1 + change);
            level = (level + change * (change * Q[i][i] + 2 * Qp[i])) * shrink * shrink;
            p[i] += change;
            for (Index j = 0; j < classes; ++j) {
                p[j] *= shrink;
                Qp[j] = (Qp[j] + change * Q[i][j]) * shrink;
            }
        }
    }
}

} // namespace

void list_pairs(Indices by_class, Indices class_sizes, PairsOf<Index, double> pairs) {
    constexpr Index none = std::numeric_limits<Index>::max();
    std::vector<Index> starts(class_sizes.size() + 1);
    std::partial_sum(class_sizes.begin(), class_sizes.end(), starts.begin() + 1);
    Index pair = 0, v = pairs.edges[0] = 0;
    for (Index i = 0; i < std::ssize(class_sizes); ++i) {
        for (Index j = i + 1; j < std::ssize(class_sizes); ++j) {
            const Index end = pairs.edges[++pair] = v + class_sizes[i] + class_sizes[j];
            // A merge with no branch on which class comes next, as that cannot be predicted.
            for (Index next_i = starts[i], next_j = starts[j]; v < end; ++v) {
                const Index row_i = next_i < starts[i + 1] ? by_class[next_i] : none;
                const Index row_j = next_j < starts[j + 1] ? by_class[next_j] : none;
                const auto is_j = static_cast<Index>(row_j < row_i);
                pairs.rows[v] = std::min(row_i, row_j);
                pairs.signs[v] = double(2 * is_j - 1);
                next_i += 1 - is_j;
                next_j += is_j;
            }
        }
    }
}

std::vector<Index> find_nonzero(std::span<const double> coefficients) {
    constexpr Index most = 1024; // At a time, so that no memory is taken for the zeros.
    std::array<Index, most> some{};
    std::vector<Index> found;
    for (Index first = 0; first < std::ssize(coefficients); first += most) {
        const std::span<const double> part = part_of(coefficients, first, most);
        const Index count =
            list_where(std::span(some).first(part.size()), [&](Index k) { return part[k] != 0; });
        std::transform(some.begin(), some.begin() + count, std::back_inserter(found),
                       [&](Index k) { return first + k; });
    }
    return found;
}

std::vector<Index> find_support(Indices rows, Indices nonzero, Indices labels,
                                std::span<std::int32_t> sizes) {
    std::vector<std::uint8_t> is_used(labels.size());
    for (const Index v : nonzero) {
        is_used[rows[v]] = 1;
    }
    std::vector<Index> used(labels.size());
    used.resize(list_where(used, [&](Index row) { return is_used[row] != 0; }));
    for (const Index row : used) {
        ++sizes[labels[row]];
    }
    std::vector<Index> next(sizes.size()), support(used.size()); // A counting sort by class.
    std::exclusive_scan(sizes.begin(), sizes.end(), next.begin(), Index{0});
    for (const Index row : used) {
        support[next[labels[row]]++] = row;
    }
    return support;
}

void fill_table(Pairs pairs, std::span<const double> coefficients, Indices nonzero, Indices support,
                Index classes, View<double> table) {
    if (support.empty()) {
        return;
    }
    std::vector<Index> columns(std::ranges::max(support) + 1);
    for (Index column = 0; column < std::ssize(support); ++column) {
        columns[support[column]] = column;
    }
    const double sign = classes == 2 ? 1 : -1; // Among several classes, i is the positive one.
    auto v = nonzero.begin();
    for (Index i = 0, pair = 0; i < classes; ++i) {
        for (Index j = i + 1; j < classes; ++j, ++pair) {
            const std::array by_sign{table[j - 1], table[i]};
            for (; v != nonzero.end() && *v < pairs.edges[pair + 1]; ++v) {
                const Index column = columns[pairs.rows[*v]];
                by_sign[pairs.signs[*v] > 0 ? 1 : 0][column] += sign * coefficients[*v];
            }
        }
    }
}

void add_by_pair(View<const double> table, std::span<const std::int32_t> class_sizes,
                 View<const double> terms, View<double> out) {
    const Index classes = std::ssize(class_sizes), width = terms.stride;
    if (width == 1) { // The time goes into reading the table, so that is read in order.
        for (Index row = 0; row < classes - 1; ++row) {
            for (Index own = 0, first = 0; own < classes; first += class_sizes[own++]) {
                const double *const coefficients = table[row] + first;
                *out[pair_of(own, row, classes)] += std::transform_reduce(
                    coefficients, coefficients + class_sizes[own], terms[first], 0.0);
            }
        }
        return;
    }
    for (Index own = 0, first = 0; own < classes; first += class_sizes[own++]) {
        for (Index row = 0; row < classes - 1; ++row) {
            dispatch([&]<Isa isa> {
                add_weighted_rows<isa>(std::span(table[row] + first, class_sizes[own]),
                                       terms.from(first, 0), out[pair_of(own, row, classes)]);
            });
        }
    }
}

void add_votes(View<const double> values, Index classes, View<double> votes,
               View<double> confidence) {
    for (Index i = 0, pair = 0; i < classes; pair += classes - ++i) {
        const Index opponents = classes - i - 1;
        if (values.stride == 1 && confidence.stride == 0) { // One loop over all opponents.
            Index wins = 0;
            for (Index k = 0; k < opponents; ++k) {
                const Index won = values.data[pair + k] > 0 ? 1 : 0;
                wins += won;
                votes.data[i + 1 + k] += double(1 - won);
            }
            votes.data[i] += double(wins);
            continue;
        }
        for (Index k = 0, j = i + 1; k < opponents; ++k, ++j) {
            const double *const own = values[pair + k];
            for (Index column = 0; column < values.stride; ++column) {
                const double won = own[column] > 0 ? 1 : 0;
                votes[i][column] += won;
                votes[j][column] += 1 - won;
            }
            for (Index column = 0; column < confidence.stride; ++column) {
                confidence[i][column] += own[column];
                confidence[j][column] -= own[column];
            }
        }
    }
}

void couple(View<const double> shares, Index rows, Indices order, View<double> out) {
    const Index classes = std::ssize(order);
    std::vector<double> memory(classes * classes), Qp(classes);
    const View<double> Q{memory.data(), classes};
    for (Index row = 0; row < rows; ++row) {
        checkpoint();
        std::ranges::fill(memory, 0);
        for (Index i = 0, pair = 0; i < classes; ++i) {
            for (Index j = i + 1; j < classes; ++j, ++pair) {
                const double r = shares[row][pair];
                Q[i][j] = Q[j][i] = -r * (1 - r);
                Q[i][i] += (1 - r) * (1 - r);
                Q[j][j] += r * r;
            }
        }
        couple_one({Q.data, classes}, order, Qp, out[row]);
    }
}

} // namespace kernreg
