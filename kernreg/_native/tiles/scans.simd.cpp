#include "tiles/scans.hpp"

#include "base/simd.hpp"

namespace kernreg {

// The exponent of NaN or infinity is all ones, so adding 1 to it carries into the sign. Unlike
// std::isfinite, this vectorises on every instruction set.
template <Isa isa> bool are_finite(std::span<const double> values) {
    constexpr std::uint64_t exponent = 0x7FF0'0000'0000'0000, unit = 0x0010'0000'0000'0000;
    std::uint64_t carries = 0;
    for (const double value : values) {
        carries |= (std::bit_cast<std::uint64_t>(value) & exponent) + unit;
    }
    return carries >> 63 == 0;
}

template <Isa isa>
void find_moments(View<const double> rows, std::span<const double> shares, std::span<double> mean,
                  std::span<double> variance) {
    const auto add_up = [&](double *__restrict sums, const auto &term) {
        std::fill_n(sums, rows.stride, 0);
        for (Index i = 0; i < std::ssize(shares); ++i) {
            for (Index k = 0; k < rows.stride; ++k) {
                sums[k] += shares[i] * term(rows[i][k], k);
            }
        }
    };
    add_up(mean.data(), [](double value, Index) { return value; });
    add_up(variance.data(),
           [&](double value, Index k) { return (value - mean[k]) * (value - mean[k]); });
}

template <Isa isa> Index count_non_zeros(std::span<const double> values) {
    return std::ranges::count_if(values, [](double value) { return value != 0; });
}

// Every value is written, and the next one overwrites it if it was 0. That needs no branch. The
// bound holds even if another thread changes the rows after they were counted.
template <Isa isa>
void compress(View<const double> rows, std::span<double> values, std::int32_t *features,
              std::span<Index> starts) {
    Index count = starts[0] = 0;
    for (Index i = 0; i + 1 < std::ssize(starts); ++i) {
        const bool has_room = count + rows.stride < std::ssize(values);
        for (Index k = 0; k < rows.stride && (has_room || count < std::ssize(values)); ++k) {
            const double value = values[count] = rows[i][k];
            features[count] = static_cast<std::int32_t>(k);
            count += value != 0 ? 1 : 0;
        }
        starts[i + 1] = count;
    }
}

template bool are_finite<simd::target>(std::span<const double>);
template void find_moments<simd::target>(View<const double>, std::span<const double>,
                                         std::span<double>, std::span<double>);
template Index count_non_zeros<simd::target>(std::span<const double>);
template void compress<simd::target>(View<const double>, std::span<double>, std::int32_t *,
                                     std::span<Index>);

} // namespace kernreg
