#include "tiles/copies.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "base/threads.hpp"

namespace kernreg {
namespace {

using Hash = std::uint64_t;

// A sparse row's non-zeros, or a dense row's values and no features.
struct Row {
    std::span<const double> values;
    std::span<const std::int32_t> features;

    Row(const Table &table, Index row) {
        const Index first = table.is_sparse() ? table.starts[row] : row * table.width;
        const Index count = table.is_sparse() ? table.starts[row + 1] - first : table.width;
        values = table.values.subspan(first, count);
        features = table.is_sparse() ? table.features.subspan(first, count) : features;
    }

    bool operator==(const Row &other) const {
        return std::ranges::equal(values, other.values) &&
               std::ranges::equal(features, other.features);
    }

    // The sum of a scrambled number for each value and its place.
    Hash hash() const {
        constexpr Hash golden = 0x9E37'79B9'7F4A'7C15;
        Hash total = 0;
        for (std::size_t k = 0; k < values.size(); ++k) {
            const auto bits = std::bit_cast<Hash>(values[k] + 0.0); // -0 becomes 0.
            const Hash place = features.empty() ? k : features[k];
            const Hash mixed = (bits ^ bits >> 32 ^ place * golden) * golden;
            total += mixed ^ mixed >> 29;
        }
        return total;
    }
};

} // namespace

void find_first_copies(const Table &table, std::span<Index> first, int threads) {
    std::vector<Hash> hashes(table.size);
    const double nanoseconds = 1 + double(table.values.size()) / double(table.size + 1);
    parallel_ranges(table.size, 8, nanoseconds, threads, [&](Index begin, Index count) {
        for (Index row = begin; row < begin + count; ++row) {
            hashes[row] = Row(table, row).hash();
        }
    });
    // The first row of each hash lies at that hash, or in the next place that was empty.
    constexpr Index empty = -1;
    std::vector<Index> seen(std::bit_ceil(2 * hashes.size()), empty);
    for (Index row = 0; row < table.size; ++row) {
        Hash place = hashes[row] & (seen.size() - 1);
        while (seen[place] != empty && hashes[seen[place]] != hashes[row]) {
            place = (place + 1) & (seen.size() - 1);
        }
        if (seen[place] == empty) {
            seen[place] = first[row] = row;
        } else {
            first[row] = Row(table, seen[place]) == Row(table, row) ? seen[place] : row;
        }
    }
}

} // namespace kernreg
