// A bounded store of whole rows, for matrices whose entries are expensive.
#include <mutex>
#include <utility>

#include "base/threads.hpp"
#include "matrices/kinds.hpp"

namespace kernreg {
namespace {

// Keeps the rows that products used most recently. By symmetry, a row is a column.
template <class Stored> class CachedMatrix final : public MatrixWithFill<CachedMatrix<Stored>> {
  public:
    CachedMatrix(const Matrix &base, Index capacity)
        : MatrixWithFill<CachedMatrix>({base.size, base.cost, base.latency, sizeof(Stored) == 4}),
          base_(base), memory_(capacity * base.size), everything_(numbers_below(base.size)),
          slot_of_(base.size, none), owner_(capacity, none), last_used_(capacity, 0) {}

    template <class T> void fill(Indices rows, Indices columns, View<T> out, int threads) const {
        const std::scoped_lock lock(mutex_);
        const Sorted sorted = sort_out(rows);
        if (sorted.kept.empty()) {
            base_.block(rows, columns, out, threads);
            return;
        }
        const auto nanoseconds = 2 * static_cast<double>(columns.size());
        parallel_ranges(
            std::ssize(sorted.kept), 1, nanoseconds, threads, [&](Index first, Index count) {
                for (const Index i : Indices(sorted.kept).subspan(first, count)) {
                    gather(store(), Indices(&slot_of_[rows[i]], 1), columns, out.from(i, 0));
                }
            });
        if (sorted.missing.empty()) {
            return;
        }
        // In a block on the diagonal, the kept rows also give the other rows' kept columns.
        const bool is_symmetric = std::ranges::equal(rows, columns);
        const auto new_rows = looked_up(rows, sorted.missing);
        const Indices new_columns = is_symmetric ? new_rows : columns;
        const Buffer<T> memory(std::ssize(new_rows) * std::ssize(new_columns));
        const View<T> computed{memory.data(), std::ssize(new_columns)};
        base_.block(new_rows, new_columns, computed, threads);
        for (Index k = 0; k < std::ssize(new_rows); ++k) {
            const Index i = sorted.missing[k];
            for (Index j = 0; j < std::ssize(new_columns); ++j) {
                out[i][is_symmetric ? sorted.missing[j] : j] = computed[k][j];
            }
        }
        if (is_symmetric) {
            mirror(sorted, out, threads);
        }
    }

    void product(Indices rows, Indices columns, std::span<const double> weights,
                 std::span<double> out, int threads) const override {
        const std::scoped_lock lock(mutex_);
        ++clock_;
        Sorted sorted = sort_out(columns);
        for (const Index j : sorted.kept) {
            last_used_[slot_of_[columns[j]]] = clock_;
        }
        if (2 * std::ssize(rows) >= this->size) { // Otherwise most of a whole row would be wasted.
            admit(looked_up(columns, sorted.missing), threads);
            sorted = sort_out(columns);
        }
        const auto slots = looked_up(slot_of_, looked_up(columns, sorted.kept));
        const auto kept_weights = looked_up(weights, sorted.kept);
        dispatch([&]<Isa isa> {
            combine_rows<isa>(store(), this->size, slots, kept_weights, rows, out, threads);
        });
        if (!sorted.missing.empty()) {
            std::vector<double> rest(rows.size());
            base_.product(rows, looked_up(columns, sorted.missing),
                          looked_up(weights, sorted.missing), rest, threads);
            std::ranges::transform(out, rest, out.begin(), std::plus());
        }
    }

  private:
    static constexpr Index none = -1;
    // New rows are computed in blocks of about this many values, but of at least this many rows.
    static constexpr Index block_values = 1 << 23, fewest_block_rows = 64;

    // Positions in a list of rows, by whether the row is in the store.
    struct Sorted {
        std::vector<Index> kept, missing;
    };

    View<const Stored> store() const { return {memory_.data(), this->size}; }

    // out[missing, kept] = out[kept, missing]', for so few kept rows at a time that they stay in
    // the processor's cache.
    template <class T> static void mirror(const Sorted &sorted, View<T> out, int threads) {
        constexpr Index band = 16;
        const auto nanoseconds = 2 * static_cast<double>(sorted.missing.size());
        parallel_ranges(std::ssize(sorted.kept), band, nanoseconds, threads,
                        [&](Index first, Index count) {
                            for (Index top = first; top < first + count; top += band) {
                                for (const Index i : sorted.missing) {
                                    for (const Index j : part_of(Indices(sorted.kept), top, band)) {
                                        out[i][j] = out[j][i];
                                    }
                                }
                            }
                        });
    }

    Sorted sort_out(Indices rows) const {
        Sorted sorted;
        for (Index i = 0; i < std::ssize(rows); ++i) {
            (slot_of_[rows[i]] == none ? sorted.missing : sorted.kept).push_back(i);
        }
        return sorted;
    }

    // Stores as many of the rows as there are slots that the current product does not use.
    void admit(std::vector<Index> rows, int threads) const {
        std::ranges::sort(rows);
        rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
        const std::vector<Index> slots = idlest_slots(std::ssize(rows));
        const Index step =
            std::max(fewest_block_rows, block_values / std::max<Index>(this->size, 1));
        for (Index first = 0; first < std::ssize(slots); first += step) {
            const Indices own = part_of(Indices(slots), first, step);
            compute_into(own, Indices(rows).subspan(first, own.size()), threads);
        }
    }

    std::vector<Index> idlest_slots(Index most) const {
        std::vector<Index> slots;
        for (Index slot = 0; most > 0 && slot < std::ssize(owner_); ++slot) {
            if (last_used_[slot] < clock_) {
                slots.push_back(slot);
            }
        }
        std::ranges::sort(slots, {}, [&](Index slot) { return std::pair(last_used_[slot], slot); });
        slots.resize(std::min(most, std::ssize(slots)));
        return slots;
    }

    // A slot has no owner while it is being written, so an exception leaves the store sound.
    void compute_into(Indices slots, Indices rows, int threads) const {
        const Index width = this->size, count = std::ssize(slots);
        for (const Index slot : slots) {
            if (const Index evicted = std::exchange(owner_[slot], none); evicted != none) {
                slot_of_[evicted] = none;
            }
        }
        const auto has_gap = [](Index slot, Index next) { return next != slot + 1; };
        if (std::ranges::adjacent_find(slots, has_gap) == slots.end()) {
            base_.block(rows, everything_, View<Stored>{&memory_[slots[0] * width], width},
                        threads);
        } else {
            const View<Stored> computed{scratch_.reserve(count * width), width};
            base_.block(rows, everything_, computed, threads);
            for (Index i = 0; i < count; ++i) {
                std::copy_n(computed[i], width, &memory_[slots[i] * width]);
            }
        }
        for (Index i = 0; i < count; ++i) {
            slot_of_[rows[i]] = slots[i];
            owner_[slots[i]] = rows[i];
            last_used_[slots[i]] = clock_;
        }
    }

    const Matrix &base_;
    Buffer<Stored> memory_; // Pages that are never touched cost nothing.
    std::vector<Index> everything_;
    mutable std::mutex mutex_;
    mutable std::vector<Index> slot_of_, owner_, last_used_;
    mutable Index clock_ = 0;
    mutable Buffer<Stored> scratch_;
};

} // namespace

template <class T> MatrixPointer cached_matrix(const Matrix &base, Index capacity) {
    return std::make_unique<CachedMatrix<T>>(base, capacity);
}

template MatrixPointer cached_matrix<float>(const Matrix &, Index);
template MatrixPointer cached_matrix<double>(const Matrix &, Index);

} // namespace kernreg
