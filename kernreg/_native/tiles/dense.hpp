// Sums over the features of dense rows. Only *.simd.cpp files include this.
//
// A distance is a sum of squared differences, so it loses nothing to cancellation, wherever the
// data lies. `fill_gaussian` makes one exception, in single precision.
#pragma once

#include "tiles/program.hpp"
#include "tiles/table.hpp"
#include "tiles/tile.hpp"

namespace kernreg::simd {
inline namespace KERNREG_TARGET {

template <class T> class DenseSums {
  public:
    // Only in a product may the values for (x, z) and for (z, x) be rounded differently.
    DenseSums(const Program &program, bool is_product)
        : width_(program.width), padded_(round_up(width_ + 1, lanes<T>)), centre_(program.centre),
          may_use_dots_(is_single && is_product) {}

    // The values in a row of a tile.
    Index stride() const { return stride_; }

    // Takes the samples from which the next groups come.
    void load_chunk(Side chunk) {
        const T **rows = rows_.reserve(chunk.size());
        T *copies = is_single ? copies_.reserve(chunk.size() * padded_) : nullptr;
        for (Index j = 0; j < chunk.size(); ++j) {
            if constexpr (is_single) {
                const double *row = readable_row(chunk.table, chunk.rows[j]);
                T *copy = copies + j * padded_;
                V squares{};
                for (Index k = 0; k < width_; k += lanes<T>) {
                    const V values = features(row, k);
                    store(copy + k, values);
                    squares += iota<T>() < T(width_ - k) ? values * values : V{};
                }
                copy[width_] = may_use_dots_ ? -simd::sum(squares) / 2 : 0;
                rows[j] = copy;
            } else {
                rows[j] = chunk.table.dense_row(chunk.rows[j]);
            }
        }
    }

    // Lays the samples out in bands, each of which holds its samples' first feature, then their
    // second, and so on. The last sample is repeated to fill the last band.
    void load_strip(Side strip) {
        stride_ = round_up(strip.size(), band_width<T>);
        T *panel = panel_.reserve(stride_ * padded_);
        for (Index first = 0; first < stride_; first += lanes<T>) {
            std::array<const double *, lanes<T>> rows;
            for (int lane = 0; lane < lanes<T>; ++lane) {
                rows[lane] =
                    readable_row(strip.table, strip.rows[std::min(first + lane, strip.size() - 1)]);
            }
            const Index in_band = first % band_width<T>;
            lay_across(rows, {panel + (first - in_band) * padded_ + in_band, band_width<T>});
        }
        for (Index first = 0; may_use_dots_ && first < stride_; first += band_width<T>) {
            add_lengths({panel + first * padded_, band_width<T>});
        }
    }

    // Fills a tile for the `count` samples of the chunk from `first` on.
    void fill(const Step &step, Index first, Index count, T *tile) const {
        const auto sum_of = [&](auto term) {
            sum({step.first, step.last}, first, count, tile, term, Unchanged{});
        };
        switch (step.operation) {
        case Operation::dot:
            return sum_of(product);
        case Operation::distance:
            return sum_of(squared_difference);
        case Operation::manhattan:
            return sum_of([](V x, V z) { return abs(x - z); });
        case Operation::chi_squared:
            return sum_of([](V x, V z) { return x + z == 0 ? V{} : (x - z) * (x - z) / (x + z); });
        case Operation::overlap:
            return sum_of([](V x, V z) { return min(x, z); });
        case Operation::matches:
            return sum_of([](V x, V z) { return x == z ? broadcast<T>(1) : V{}; });
        default:
            return sum_of([decay = Decay<T>(step.parameters[0])](V x, V z) {
                return decay(std::array{squared_difference(x, z)})[0];
            });
        }
    }

    // -|x - z|^2 / 2 = <x, z> - |x|^2 / 2 - |z|^2 / 2, and the right side takes half the work. It
    // cancels only if both samples lie far from the centre, counted in the kernel's own width. So
    // products in single precision use it wherever x lies near. For that, each sample has
    // -|x|^2 / 2 stored after its features.
    void fill_gaussian(double gamma, Index first, Index count, T *tile) const {
        const auto longest = static_cast<T>(6 / gamma); // The most for |x|^2.
        const auto is_near = [&](const T *row) { return -2 * row[width_] <= longest; };
        for (Index j = 0; j < count;) {
            Index end = j;
            while (may_use_dots_ && end < count && is_near(rows_[first + end])) {
                ++end;
            }
            end -= end < count ? end % band_rows : 0; // A band's rows all go the same way.
            if (is_single && end > j) {
                sum<true>({0, width_}, first + j, end - j, tile + j * stride_, product,
                          Decay<T>(-2 * gamma));
            } else {
                end = may_use_dots_ ? std::min(j + band_rows, count) : count;
                sum({0, width_}, first + j, end - j, tile + j * stride_, squared_difference,
                    Decay<T>(gamma));
            }
            j = end;
        }
    }

  private:
    using V = Vector<T>;
    struct Features {
        Index first, last;
    };

    static constexpr bool is_single = sizeof(T) == 4;
    static constexpr auto product = [](V x, V z) { return x * z; };
    static constexpr auto squared_difference = [](V x, V z) { return (x - z) * (x - z); };

    // Returns a row that is safe to read up to one vector past its end. The last rows of a table
    // are not, so they come from a padded copy, which lasts until another table is read.
    const double *readable_row(const Table &table, Index row) {
        const Index left = (table.size - row) * width_, reach = width_ + lanes<T>;
        if (left >= reach) [[likely]] {
            return table.dense_row(row);
        }
        if (std::exchange(copied_table_, &table) != &table) {
            const auto last = table.values.last(std::min(reach, table.size * width_));
            table_end_.assign(reach + lanes<T>, 0);
            std::ranges::copy(last, table_end_.begin() + reach - std::ssize(last));
        }
        return &table_end_[reach - left];
    }

    // A vector of a row's features from k on, centred in single precision. Lanes past the row's end
    // hold other numbers.
    [[gnu::always_inline]] V features(const double *row, Index k) const {
        const double *from = row + k;
        if constexpr (is_single) {
            constexpr Index half = lanes<double>;
            return narrowed(load(from) - load(&centre_[k]),
                            load(from + half) - load(&centre_[k + half]));
        } else {
            return load(from);
        }
    }

    // out[k][lane] = rows[lane][k]
    void lay_across(const std::array<const double *, lanes<T>> &rows, View<T> out) const {
        for (Index k = 0; k < width_; k += lanes<T>) {
            Vectors<T, lanes<T>> square;
#pragma GCC unroll 16
            for (int lane = 0; lane < lanes<T>; ++lane) {
                square[lane] = features(rows[lane], k);
            }
            transpose(square);
#pragma GCC unroll 16
            for (int i = 0; i < lanes<T>; ++i) {
                store(out[k + i], square[i]);
            }
        }
    }

    void add_lengths(View<T> band) const {
        Vectors<T, band_vectors> squares{};
        for (Index k = 0; k < width_; ++k) {
            for (int i = 0; i < band_vectors; ++i) {
                squares[i] += load(band[k] + i * lanes<T>) * load(band[k] + i * lanes<T>);
            }
        }
        for (int i = 0; i < band_vectors; ++i) {
            store(band[width_] + i * lanes<T>, -squares[i] / 2);
        }
    }

    template <bool with_lengths = false, class Term, class Ending>
    [[gnu::noinline]] void sum(Features summed, Index first, Index count, T *tile, Term term,
                               Ending ending) const {
        const T *const *rows = &rows_[first];
        for (Index left = 0; left < stride_; left += band_width<T>) {
            const T *band = &panel_[left * padded_];
            const View<T> out{tile + left, stride_};
            Index j = 0;
            for (; j + band_rows <= count; j += band_rows) {
                sum_band<band_rows, with_lengths>(summed, band, rows + j, out.from(j, 0), term,
                                                  ending);
            }
            for (; j < count; ++j) {
                sum_band<1, with_lengths>(summed, band, rows + j, out.from(j, 0), term, ending);
            }
        }
    }

    template <int height, bool with_lengths, class Term, class Ending>
    [[gnu::always_inline]] static void sum_band(Features summed, const T *band,
                                                const T *const *rows, View<T> out, Term term,
                                                Ending ending) {
        constexpr int count = height * band_vectors;
        Vectors<T, count> sums{};
        const auto x = [=](int i, Index k) { return broadcast(rows[i / band_vectors][k]); };
        const auto z = [=](int i, Index k) {
            return load(band + k * band_width<T> + i % band_vectors * lanes<T>);
        };
        if constexpr (with_lengths) {
#pragma GCC unroll 16
            for (int i = 0; i < count; ++i) {
                sums[i] = x(i, summed.last) + z(i, summed.last);
            }
        }
        for (Index k = summed.first; k < summed.last; ++k) {
#pragma GCC unroll 16
            for (int i = 0; i < count; ++i) {
                sums[i] += term(x(i, k), z(i, k));
            }
        }
        // The ending needs registers of its own, so it takes only some of the sums at a time.
        constexpr int together = std::min(count, registers == 32 ? 4 : 8);
#pragma GCC unroll 16
        for (int first = 0; first < count; first += together) {
            Vectors<T, together> some;
            for (int i = 0; i < together; ++i) {
                some[i] = sums[first + i];
            }
            some = ending(some);
            for (int i = first; i < first + together; ++i) {
                store(out[i / band_vectors] + i % band_vectors * lanes<T>, some[i - first]);
            }
        }
    }

    Index width_, padded_, stride_ = 0;
    std::span<const double> centre_;
    bool may_use_dots_;
    Buffer<const T *> rows_;
    Buffer<T> copies_, panel_;
    const Table *copied_table_ = nullptr;
    std::vector<double> table_end_;
};

} // namespace KERNREG_TARGET
} // namespace kernreg::simd
