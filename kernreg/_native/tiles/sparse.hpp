// Dot products and distances of sparse rows. Only *.simd.cpp files include this.
//
// The strip is made dense, but only in the features that the chunk uses. Each non-zero of a
// chunk's row then costs one multiplication of a whole strip.
#pragma once

#include <numeric>
#include <vector>

#include "tiles/program.hpp"
#include "tiles/table.hpp"
#include "tiles/tile.hpp"

namespace kernreg::simd {
inline namespace KERNREG_TARGET {

// |x - z|^2 from the differences, by merging the two rows.
inline double sparse_distance(const Table &one, Index x, const Table &other, Index z) {
    Index a = one.starts[x], b = other.starts[z];
    const Index a_end = one.starts[x + 1], b_end = other.starts[z + 1];
    double total = 0;
    while (a < a_end || b < b_end) {
        const bool in_a = b == b_end || (a < a_end && one.features[a] <= other.features[b]);
        const bool in_b = a == a_end || (b < b_end && other.features[b] <= one.features[a]);
        const double difference = (in_a ? one.values[a++] : 0) - (in_b ? other.values[b++] : 0);
        total += difference * difference;
    }
    return total;
}

// The members are as those of `DenseSums`.
template <class T> class SparseSums {
  public:
    SparseSums(const Program &program, bool /*is_product*/) : slot_of_(program.width) {}

    Index stride() const { return strip_size<T>; }

    // The chunk's features get slots in the panel from 1 up. Slot 0 takes all others.
    void load_chunk(Side chunk) {
        for (const std::int32_t feature : slotted_) {
            slot_of_[feature] = 0;
        }
        slotted_.clear();
        chunk_ = {&chunk.table, chunk.rows};
        const Table &table = chunk.table;
        const Index non_zeros = count_non_zeros(chunk);
        const int range_bits = bits_of_range(table.width, non_zeros / chunk.size());
        ranges_ = (table.width >> range_bits) + 1;
        Entry *const entries = entries_.reserve(non_zeros + 1);
        const std::span edges(edges_.reserve(chunk.size() * ranges_ + 1),
                              chunk.size() * ranges_ + 1);
        std::ranges::fill(edges, 0);
        T *const norms = chunk_norms_.reserve(chunk.size());
        std::uint32_t *const slot_of = slot_of_.data();
        for (Index j = 0, count = 0; j < chunk.size(); ++j) {
            Index *const ends = &edges[j * ranges_ + 1];
            norms[j] = visit_row(table, chunk.rows[j], [&](std::int32_t feature, T value) {
                if (slot_of[feature] == 0) [[unlikely]] {
                    slotted_.push_back(feature);
                    slot_of[feature] = static_cast<std::uint32_t>(slotted_.size());
                }
                entries[count++] = {slot_of[feature], value};
                ends[Index{feature} >> range_bits] = count;
            });
        }
        // An empty range ends where the one before it does.
        std::inclusive_scan(edges.begin(), edges.end(), edges.begin(), std::ranges::max);
        std::fill_n(panel_.reserve(panel_size()), panel_size(), 0);
        strip_ = {&table, {}};
    }

    void load_strip(Side strip) {
        const Side former{*strip_.table, strip_.rows};
        if (count_non_zeros(former) * values_for_a_place > panel_size()) {
            std::fill_n(panel_.data(), panel_size(), 0);
        } else {
            visit_places(former, [](T &place, T /*value*/) { place = 0; });
        }
        strip_ = {&strip.table, strip.rows};
        strip_norms_ = visit_places(strip, [](T &place, T value) { place = value; });
    }

    void fill(const Step &step, Index first, Index count, T *tile) const {
        fill_from_dots(first, count, tile, [&](Index j, const Row &dots) {
            return step.operation == Operation::dot ? dots : distances(j, dots);
        });
    }

    void fill_gaussian(double gamma, Index first, Index count, T *tile) const {
        fill_from_dots(first, count, tile,
                       [this, decay = Decay<T>(gamma)](Index j, const Row &dots) {
                           return decay(distances(j, dots));
                       });
    }

  private:
    using Row = Vectors<T, strip_vectors>;
    struct Entry {
        std::uint32_t slot;
        T value;
    };

    // A distance below this share of |x|^2 + |z|^2 has lost digits to cancellation.
    static constexpr T cancellation = 1.0 / 64;

    // Clearing one scattered place of the panel takes as long as clearing so many adjacent ones.
    static constexpr Index values_for_a_place = 256 / sizeof(T);

    // The panel should stay in the first-level cache while a group's rows read it. So they take
    // their features in ranges of 2^bits, as long as a row has enough non-zeros in each.
    static int bits_of_range(Index width, Index non_zeros_in_row) {
        constexpr Index cached_features = (32 << 10) / (strip_size<T> * sizeof(T)), enough = 16;
        const Index needed = enough * width / (non_zeros_in_row + 1);
        const Index features =
            needed <= 2 * cached_features ? std::max(needed, cached_features) : width + 1;
        return std::bit_width(static_cast<std::uint64_t>(features - 1));
    }

    Index panel_size() const { return (std::ssize(slotted_) + 1) * strip_size<T>; }

    // Calls use(its place in the panel, value) for each non-zero, and returns the squared lengths.
    template <class Use> std::array<T, strip_size<T>> visit_places(Side strip, const Use &use) {
        std::array<T, strip_size<T>> norms{};
        const std::uint32_t *const slot_of = slot_of_.data();
        for (Index lane = 0; lane < strip.size(); ++lane) {
            T *const across = &panel_[lane];
            norms[lane] = visit_row(strip.table, strip.rows[lane], [&](std::int32_t at, T value) {
                use(across[slot_of[at] * strip_size<T>], value);
            });
        }
        return norms;
    }

    static Index count_non_zeros(Side side) {
        Index count = 0;
        for (const Index row : side.rows) {
            count += side.table.starts[row + 1] - side.table.starts[row];
        }
        return count;
    }

    // Calls use(feature, value) for each non-zero, and returns the row's squared length.
    template <class Use> static T visit_row(const Table &table, Index row, const Use &use) {
        double norm = 0;
        for (Index at = table.starts[row], end = table.starts[row + 1]; at < end; ++at) {
            const double value = table.values[at];
            use(table.features[at], static_cast<T>(value));
            norm += value * value;
        }
        return static_cast<T>(norm);
    }

    [[gnu::always_inline]] static void store_row(T *out, const Row &row) {
        for (int i = 0; i < strip_vectors; ++i) {
            store(out + i * lanes<T>, row[i]);
        }
    }

    [[gnu::always_inline]] static Row load_row(const T *values) {
        Row row;
        for (int i = 0; i < strip_vectors; ++i) {
            row[i] = load(values + i * lanes<T>);
        }
        return row;
    }

    // Adds the terms of one range of row j's features to its dot products with the strip.
    [[gnu::always_inline]] Row add_range(Index j, Index range, const T *so_far) const {
        Row sums = range == 0 ? Row{} : load_row(so_far);
        const Index *const edges = &edges_[j * ranges_ + range];
        for (Index at = edges[0]; at < edges[1]; ++at) {
            const Row across = load_row(&panel_[entries_[at].slot * strip_size<T>]);
            for (int i = 0; i < strip_vectors; ++i) {
                sums[i] += entries_[at].value * across[i];
            }
        }
        return sums;
    }

    template <class Ending>
    [[gnu::noinline, gnu::flatten]] void fill_from_dots(Index first, Index count, T *tile,
                                                        Ending ending) const {
        const View<T> out{tile, strip_size<T>};
        for (Index range = 0; range + 1 < ranges_; ++range) {
            for (Index j = 0; j < count; ++j) {
                store_row(out[j], add_range(first + j, range, out[j]));
            }
        }
        for (Index j = 0; j < count; ++j) {
            store_row(out[j], ending(first + j, add_range(first + j, ranges_ - 1, out[j])));
        }
    }

    // |x|^2 + |z|^2 - 2 <x, z>, unless that cancels.
    [[gnu::always_inline]] Row distances(Index j, Row row) const {
        Vector<T> least_left = broadcast(infinity<T>);
        for (int i = 0; i < strip_vectors; ++i) {
            const Vector<T> norms = chunk_norms_[j] + load(&strip_norms_[i * lanes<T>]);
            row[i] = norms - 2 * row[i];
            least_left = min(row[i] - cancellation * norms, least_left);
        }
        if (lowest(least_left) < 0) [[unlikely]] {
            std::array<T, strip_size<T>> values;
            store_row(values.data(), row);
            sum_differences_where_cancelled(j, values.data());
            return load_row(values.data());
        }
        return row;
    }

    [[gnu::noinline]] void sum_differences_where_cancelled(Index j, T *values) const {
        for (Index lane = 0; lane < std::ssize(strip_.rows); ++lane) {
            if (values[lane] < cancellation * (chunk_norms_[j] + strip_norms_[lane])) {
                values[lane] = static_cast<T>(sparse_distance(*chunk_.table, chunk_.rows[j],
                                                              *strip_.table, strip_.rows[lane]));
            }
        }
    }

    struct {
        const Table *table = nullptr;
        Indices rows;
    } chunk_, strip_;
    std::vector<std::uint32_t> slot_of_;
    std::vector<std::int32_t> slotted_; // The features that have a slot.
    Index ranges_ = 1;
    Buffer<Index> edges_; // Of the entries of each range of each of the chunk's rows.
    Buffer<Entry> entries_;
    Buffer<T> chunk_norms_, panel_;
    std::array<T, strip_size<T>> strip_norms_{};
};

} // namespace KERNREG_TARGET
} // namespace kernreg::simd
