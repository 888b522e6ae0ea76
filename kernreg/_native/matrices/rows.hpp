// Loops over chosen rows of values in memory.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

#include "base/arrays.hpp"
#include "base/dispatch.hpp"

namespace kernreg {

// Memory traffic bounds the fits that read a large matrix, so most of their work should be in
// single precision. A split matrix holds both precisions in the room of one: beside each rounded
// value lies its distance from the exact one, counted in the last place of a double.
struct SplitView {
    View<const float> rounded;
    View<const std::int32_t> rest;

    struct Row {
        const float *rounded;
        const std::int32_t *rest;

        double operator[](Index at) const {
            return std::bit_cast<double>(std::bit_cast<std::int64_t>(double{rounded[at]}) +
                                         rest[at]);
        }
    };

    Row operator[](Index row) const { return {rounded[row], rest[row]}; }
};

// `Values` is View<const float>, View<const double> or SplitView.

// out[i][j] = values[rows[i]][columns[j]]
template <class Values, class T>
void gather(Values values, Indices rows, Indices columns, View<T> out) {
    for (Index i = 0; i < std::ssize(rows); ++i) {
        const auto row = values[rows[i]];
        T *target = out[i];
        for (const Index column : columns) {
            *target++ = static_cast<T>(row[column]);
        }
    }
}

// out[j] = sum over i of weights[i] values[rows[i]][columns[j]], where a row has `width` values.
template <Isa isa, class Values>
void combine_rows(Values values, Index width, Indices rows, std::span<const double> weights,
                  Indices columns, std::span<double> out, int threads);

// out[i] = <values[rows[i]], vector>
template <Isa isa>
void dot_rows(View<const double> values, Indices rows, std::span<const double> vector, double *out);

// out[j][i] = values[i][j], for `height` x `width` values.
template <Isa isa>
void transpose_block(View<const double> values, Index height, Index width, View<double> out);

// Returns whether the values were small enough for single precision. Tiny ones become 0.
template <Isa isa>
bool split_block(View<const double> values, Index height, Index width, View<float> rounded,
                 View<std::int32_t> rest);

} // namespace kernreg
