// Sums over the features of dense rows. Only *.simd.cpp files include this.
//
// A distance is a sum of squared differences, so it loses nothing to cancellation, wherever the
// data lies.
#pragma once

#include "tiles/program.hpp"
#include "tiles/table.hpp"
#include "tiles/tile.hpp"

namespace kernreg::simd {
inline namespace KERNREG_TARGET {

template <class T> class DenseSums {
  public:
    explicit DenseSums(const Program &program) : width_(program.width), centre_(program.centre) {}

    // The values in a row of a tile.
    Index stride() const { return stride_; }

    // Takes the samples from which the next groups come.
    void load_chunk(Side chunk) {
        const T **rows = rows_.reserve(chunk.size());
        T *copies = is_single ? copies_.reserve(chunk.size() * width_) : nullptr;
        for (Index j = 0; j < chunk.size(); ++j) {
            const double *row = chunk.table.dense_row(chunk.rows[j]);
            if constexpr (is_single) {
                T *copy = copies + j * width_;
                for (Index k = 0; k < width_; ++k) {
                    copy[k] = centred(row, k);
                }
                rows[j] = copy;
            } else {
                rows[j] = row;
            }
        }
    }

    // Lays the samples out in bands, each of which holds its samples' first feature, then their
    // second, and so on. The last sample is repeated to fill the last band.
    void load_strip(Side strip) {
        stride_ = round_up(strip.size(), band_width<T>);
        T *panel = panel_.reserve(stride_ * width_);
        for (Index first = 0; first < stride_; first += lanes<T>) {
            std::array<const double *, lanes<T>> rows;
            for (int lane = 0; lane < lanes<T>; ++lane) {
                rows[lane] =
                    strip.table.dense_row(strip.rows[std::min(first + lane, strip.size() - 1)]);
            }
            const Index in_band = first % band_width<T>;
            lay_across(rows, {panel + (first - in_band) * width_ + in_band, band_width<T>});
        }
    }

    // Fills a tile for the `count` samples of the chunk from `first` on.
    void fill(const Step &step, Index first, Index count, T *tile) const {
        const auto sum_of = [&](auto term) { sum(step, first, count, tile, term, Unchanged{}); };
        switch (step.operation) {
        case Operation::dot:
            return sum_of([](V x, V z) { return x * z; });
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

    void fill_gaussian(const Step &step, Index first, Index count, T *tile, Decay<T> decay) const {
        sum(step, first, count, tile, squared_difference, decay);
    }

  private:
    using V = Vector<T>;
    static constexpr bool is_single = sizeof(T) == 4;
    static constexpr auto squared_difference = [](V x, V z) { return (x - z) * (x - z); };

    T centred(const double *row, Index k) const {
        return static_cast<T>(is_single ? row[k] - centre_[k] : row[k]);
    }

    V centred_vector(const double *row, Index k) const {
        if constexpr (is_single) {
            return __builtin_convertvector(
                (load<double, lanes<T>>(row + k) - load<double, lanes<T>>(&centre_[k])), V);
        } else {
            return load(row + k);
        }
    }

    // out[k][lane] = rows[lane][k]
    void lay_across(const std::array<const double *, lanes<T>> &rows, View<T> out) const {
        Index k = 0;
        for (; k + lanes<T> <= width_; k += lanes<T>) {
            Vectors<T, lanes<T>> square;
            for (int lane = 0; lane < lanes<T>; ++lane) {
                square[lane] = centred_vector(rows[lane], k);
            }
            transpose(square);
            for (int i = 0; i < lanes<T>; ++i) {
                store(out[k + i], square[i]);
            }
        }
        for (; k < width_; ++k) {
            for (int lane = 0; lane < lanes<T>; ++lane) {
                out[k][lane] = centred(rows[lane], k);
            }
        }
    }

    template <class Term, class Ending>
    [[gnu::noinline]] void sum(const Step &step, Index first, Index count, T *tile, Term term,
                               Ending ending) const {
        const T *const *rows = &rows_[first];
        for (Index left = 0; left < stride_; left += band_width<T>) {
            const T *band = &panel_[left * width_];
            const View<T> out{tile + left, stride_};
            Index j = 0;
            for (; j + band_rows <= count; j += band_rows) {
                sum_band<band_rows>(step, band, rows + j, out.from(j, 0), term, ending);
            }
            for (; j < count; ++j) {
                sum_band<1>(step, band, rows + j, out.from(j, 0), term, ending);
            }
        }
    }

    template <int height, class Term, class Ending>
    [[gnu::always_inline]] static void sum_band(const Step &step, const T *band,
                                                const T *const *rows, View<T> out, Term term,
                                                Ending ending) {
        constexpr int count = height * band_vectors;
        Vectors<T, count> sums{};
        for (Index k = step.first; k < step.last; ++k) {
#pragma GCC unroll 16
            for (int i = 0; i < count; ++i) {
                const V across = load(band + k * band_width<T> + i % band_vectors * lanes<T>);
                sums[i] += term(broadcast(rows[i / band_vectors][k]), across);
            }
        }
        sums = ending(sums);
#pragma GCC unroll 16
        for (int i = 0; i < count; ++i) {
            store(out[i / band_vectors] + i % band_vectors * lanes<T>, sums[i]);
        }
    }

    Index width_, stride_ = 0;
    std::span<const double> centre_;
    Buffer<const T *> rows_;
    Buffer<T> copies_, panel_;
};

} // namespace KERNREG_TARGET
} // namespace kernreg::simd
