// Writes out all of a matrix, and computes only its lower triangle.
#pragma once

#include "matrices/matrix.hpp"

namespace kernreg {

void write_whole(const Matrix &matrix, View<double> out, int threads);

// As a `SplitView`. Returns whether the values were small enough for that.
bool write_split(const Matrix &matrix, View<float> rounded, View<std::int32_t> rest, int threads);

} // namespace kernreg
