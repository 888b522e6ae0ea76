// The shape of a tile. Only *.simd.cpp files include this.
//
// The samples of one side of a block are laid across the vector lanes, a strip at a time. Those of
// the other side are fed in as scalars, a group at a time. A tile has a row for each sample of the
// group and a column for each of the strip, and fits in the first-level cache.
#pragma once

#include "base/math.hpp"

namespace kernreg::simd {
inline namespace KERNREG_TARGET {

// The innermost loops keep `band_rows` x `band_vectors` sums in registers.
#ifdef __aarch64__
constexpr int registers = 32;
#else
constexpr int registers = target == Isa::avx512 ? 32 : 16;
#endif
constexpr int band_rows = 4, band_vectors = registers / 8;
constexpr int strip_vectors = target == Isa::avx512 ? 4 : 8;
constexpr Index group_size = 32;

template <class T> constexpr Index band_width = Index{band_vectors} * lanes<T>;
template <class T> constexpr Index strip_size = Index{strip_vectors} * lanes<T>;
template <class T> constexpr Index tile_size = group_size * strip_size<T>;

// exp(-gamma d2), for sums d2 that are still in registers. gamma d2 must not be negative.
template <class T> class Decay {
  public:
    explicit Decay(double gamma) : factor_(static_cast<T>(-gamma * exp_unit<T>)) {}

    template <std::size_t n>
    [[gnu::always_inline]] Vectors<T, n> operator()(Vectors<T, n> d2) const {
        for (Vector<T> &value : d2) {
            value *= factor_;
        }
        return exp_in_units<false>(d2);
    }

  private:
    T factor_;
};

// The ending of a sum that later steps go on with.
struct Unchanged {
    template <class Values> Values operator()(Values values) const { return values; }
};

} // namespace KERNREG_TARGET
} // namespace kernreg::simd
