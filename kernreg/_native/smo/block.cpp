#include "smo/block.hpp"

#include <algorithm>

namespace kernreg::smo {

namespace {

constexpr Index few_rows = 64;

// Asks for values[places, places]. It is always inlined, because GCC drops the call of a function
// that only prefetches.
template <class T>
[[gnu::always_inline]] inline void prefetch(View<const T> values, Indices places,
                                            Indices stretches) {
    constexpr Index line = cache_line / sizeof(T);
    for (const Index row : places) {
        for (std::size_t next = 1; next < stretches.size(); ++next) {
            const Index last = places[stretches[next] - 1];
            for (Index at = places[stretches[next - 1]]; at < last + line; at += line) {
                __builtin_prefetch(values[row] + std::min(at, last));
            }
        }
    }
}

} // namespace

Index Block::count_free() const {
    Index count = 0;
    for (Index k = 0; k < size(); ++k) {
        count += is_free(k) ? 1 : 0;
    }
    return count;
}

void Block::resize(Index count) {
    rows.resize(count);
    for (std::vector<double> *values : {&beta, &scores, &low, &high}) {
        values->resize(count);
    }
}

template <class T> void BlockMatrix<T>::load(const Matrix &matrix, Indices rows, int threads) {
    if (std::ranges::equal(rows, rows_)) {
        return;
    }
    const Index size = std::ssize(rows);
    rows_.assign(rows.begin(), rows.end());
    places_.resize(size);
    diagonal_.resize(size);
    starts_.assign(size, nullptr);
    stride_ = round_up(size, cache_line / sizeof(T));
    gathered_ = 0;
    // Blocks differ a little in size from round to round, and should not each take fresh memory.
    const Index room = round_up(size, 256);
    const View<T> values{values_.reserve(room * room), stride_};

    if (const auto found = matrix.in_memory(rows, places_)) {
        stored_ = *found;
        find_stretches();
        // Steps on a small block would spend most of their time waiting for its rows, one by one.
        const bool is_small = size <= few_rows;
        const auto read_diagonal = [&](auto stored) {
            prefetch(stored, places_, is_small ? Indices(stretches_) : Indices());
            for (Index k = 0; k < size; ++k) {
                diagonal_[k] =
                    is_small ? gather(k)[k] : static_cast<T>(stored[places_[k]][places_[k]]);
            }
        };
        std::visit(read_diagonal, stored_);
        return;
    }
    matrix.block(rows, rows, values, threads);
    for (Index k = 0; k < size; ++k) {
        std::fill(values[k] + size, values[k] + stride_, T{0});
        starts_[k] = values[k];
        diagonal_[k] = values[k][k];
    }
}

template <class T> void BlockMatrix<T>::find_stretches() {
    constexpr Index shortest_mean = 8;
    const Index size = std::ssize(places_);
    stretches_.assign(1, 0);
    for (Index k = 1; k <= size; ++k) {
        if (k == size || places_[k] != places_[k - 1] + 1) {
            stretches_.push_back(k);
        }
    }
    if ((std::ssize(stretches_) - 1) * shortest_mean > size) {
        stretches_.clear();
    }
}

template <class T> const T *BlockMatrix<T>::gather(Index k) {
    T *const row = values_.data() + stride_ * gathered_++;
    constexpr Index line = cache_line / sizeof(T);
    std::fill_n(row + stride_ - line, line, T{0});
    const auto copy = [&](auto stored) {
        const auto *const whole_row = stored[places_[k]];
        if (stretches_.empty()) {
            std::ranges::transform(places_, row,
                                   [&](Index place) { return static_cast<T>(whole_row[place]); });
        }
        for (std::size_t next = 1; next < stretches_.size(); ++next) {
            const Index first = stretches_[next - 1];
            std::copy_n(whole_row + places_[first], stretches_[next] - first, row + first);
        }
    };
    std::visit(copy, stored_);
    return starts_[k] = row;
}

template class BlockMatrix<float>;
template class BlockMatrix<double>;

} // namespace kernreg::smo
