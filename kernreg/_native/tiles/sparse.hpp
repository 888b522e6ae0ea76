// Dot products and distances of sparse rows. Only *.simd.cpp files include this.
//
// The strip is made dense, but only in the features that the chunk uses. Each non-zero of a
// chunk's row then costs one multiplication of a whole strip.
#pragma once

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
    explicit SparseSums(const Program &program) : slot_of_(program.width) {}

    Index stride() const { return strip_size<T>; }

    // The chunk's features get slots in the panel from 1 up. Slot 0 takes all others.
    void load_chunk(Side chunk) {
        for (const std::int32_t feature : slotted_) {
            slot_of_[feature] = 0;
        }
        slotted_.clear();
        chunk_ = {&chunk.table, chunk.rows};
        const Table &table = chunk.table;
        Index *starts = starts_.reserve(chunk.size() + 1);
        starts[0] = 0;
        for (Index j = 0; j < chunk.size(); ++j) {
            starts[j + 1] =
                starts[j] + table.starts[chunk.rows[j] + 1] - table.starts[chunk.rows[j]];
        }
        Entry *entry = entries_.reserve(starts[chunk.size()]);
        T *norm = chunk_norms_.reserve(chunk.size());
        for (const Index row : chunk.rows) {
            *norm++ = visit_row(table, row, [&](std::int32_t feature, T value) {
                if (slot_of_[feature] == 0) {
                    slotted_.push_back(feature);
                    slot_of_[feature] = static_cast<std::uint32_t>(slotted_.size());
                }
                *entry++ = {slot_of_[feature], value};
            });
        }
        const Index panel_size = (std::ssize(slotted_) + 1) * strip_size<T>;
        std::fill_n(panel_.reserve(panel_size), panel_size, 0);
        written_.clear();
    }

    void load_strip(Side strip) {
        for (T *place : written_) {
            *place = 0;
        }
        Index count = 0;
        for (const Index row : strip.rows) {
            count += strip.table.starts[row + 1] - strip.table.starts[row];
        }
        written_.resize(count);
        strip_ = {&strip.table, strip.rows};
        strip_norms_.fill(0);
        T **written = written_.data();
        for (Index lane = 0; lane < strip.size(); ++lane) {
            strip_norms_[lane] =
                visit_row(strip.table, strip.rows[lane], [&](std::int32_t feature, T value) {
                    *written = &panel_[slot_of_[feature] * strip_size<T> + lane];
                    **written++ = value;
                });
        }
    }

    void fill(const Step &step, Index first, Index count, T *tile) const {
        for (Index j = first; j < first + count; ++j, tile += strip_size<T>) {
            store_row(tile, step.operation == Operation::dot ? dots(j) : distances(j));
        }
    }

    void fill_gaussian(const Step & /*step*/, Index first, Index count, T *tile,
                       Decay<T> decay) const {
        for (Index j = first; j < first + count; ++j, tile += strip_size<T>) {
            store_row(tile, decay(distances(j)));
        }
    }

  private:
    using Row = Vectors<T, strip_vectors>;
    struct Entry {
        std::uint32_t slot;
        T value;
    };

    // A distance below this share of |x|^2 + |z|^2 has lost digits to cancellation.
    static constexpr T cancellation = 1.0 / 64;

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

    [[gnu::always_inline]] Row dots(Index j) const {
        Row sums{};
        for (Index at = starts_[j]; at < starts_[j + 1]; ++at) {
            const T *across = &panel_[entries_[at].slot * strip_size<T>];
            for (int i = 0; i < strip_vectors; ++i) {
                sums[i] += entries_[at].value * load(across + i * lanes<T>);
            }
        }
        return sums;
    }

    // |x|^2 + |z|^2 - 2 <x, z>, unless that cancels.
    [[gnu::always_inline]] Row distances(Index j) const {
        Row row = dots(j);
        Mask<T> has_cancelled{};
        for (int i = 0; i < strip_vectors; ++i) {
            const Vector<T> norms = chunk_norms_[j] + load(&strip_norms_[i * lanes<T>]);
            row[i] = norms - 2 * row[i];
            has_cancelled |= row[i] < cancellation * norms;
        }
        if (any(has_cancelled)) [[unlikely]] {
            std::array<T, strip_size<T>> values;
            store_row(values.data(), row);
            sum_differences_where_cancelled(j, values.data());
            for (int i = 0; i < strip_vectors; ++i) {
                row[i] = load(&values[i * lanes<T>]);
            }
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
    Buffer<Index> starts_;
    Buffer<Entry> entries_;
    Buffer<T> chunk_norms_, panel_;
    std::array<T, strip_size<T>> strip_norms_{};
    std::vector<T *> written_; // The places in the panel that the strip has filled.
};

} // namespace KERNREG_TARGET
} // namespace kernreg::simd
