// The compiler's vector types, at the width of the instruction set that is being built.
// Only *.simd.cpp files include this.
//
// Arithmetic and comparisons work lane by lane, a scalar stands for all lanes, and
// `mask ? one : other` selects.
#pragma once

#include <array>
#include <bit>
#include <limits>
#include <type_traits>
#include <utility>

#include "base/arrays.hpp"
#include "base/dispatch.hpp"

namespace kernreg::simd {
// A namespace for each build keeps the linker from taking one's functions for another's.
inline namespace KERNREG_TARGET {

constexpr Isa target = Isa::KERNREG_TARGET;
constexpr int bytes = target == Isa::avx512 ? 64 : target == Isa::avx2 ? 32 : 16;

template <class T, int count> struct VectorOf {
    using type [[gnu::vector_size(count * sizeof(T))]] = T;
};

template <class T> constexpr int lanes = bytes / sizeof(T);
template <class T, int count = lanes<T>> using Vector = typename VectorOf<T, count>::type;
// The signed integer that is as wide as T, and the result of comparing vectors of T: 0 or -1.
template <class T> using Integer = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
template <class T> using Mask = Vector<Integer<T>>;

template <class T> constexpr T infinity = std::numeric_limits<T>::infinity();

template <class V> using Element = std::remove_cvref_t<decltype(std::declval<V>()[0])>;
template <class V> constexpr int lanes_of = sizeof(V) / sizeof(Element<V>);

// Neither `load` nor `store` needs an aligned address.
template <class T, int count = lanes<T>> inline Vector<T, count> load(const T *from) {
    using Unaligned [[gnu::aligned(alignof(T))]] = Vector<T, count>;
    return *reinterpret_cast<const Unaligned *>(from);
}

template <class V> inline void store(Element<V> *to, V values) {
    using Unaligned [[gnu::aligned(alignof(Element<V>))]] = Vector<Element<V>, lanes_of<V>>;
    *reinterpret_cast<Unaligned *>(to) = values;
}

// The `count` values from `from` on, if those are fewer than a vector holds, and then zeros.
template <class T> inline Vector<T> load_first(const T *from, Index count) {
    Vector<T> values{};
    for (int lane = 0; lane < count; ++lane) {
        values[lane] = from[lane];
    }
    return values;
}

// Subtracting 0 changes no value, not even -0, so only the copying is left.
template <class T> inline Vector<T> broadcast(T value) { return value - Vector<T>{}; }

// 0, 1, 2 and so on.
template <class T> inline Vector<T> iota() {
    return []<int... lane>(std::integer_sequence<int, lane...>) {
        return Vector<T>{T(lane)...};
    }(std::make_integer_sequence<int, lanes<T>>{});
}

// Calls use(a vector of each array) until all `size` values have been seen once. Lanes that are
// left over hold 0 in every array.
template <class Use, class... Arrays>
[[gnu::always_inline]] inline void for_each_vector(Index size, const Use &use, Arrays... arrays) {
    constexpr Index step = lanes<double>;
    Index at = 0;
    for (; at + step <= size; at += step) {
        use(load(&arrays[at])...);
    }
    if (at == 0) {
        use(load_first(arrays.data(), size)...);
    } else if (at < size) {
        const Mask<double> is_new = iota<double>() >= double(at + step - size);
        use((is_new ? load(&arrays[size - step]) : Vector<double>{})...);
    }
}

// Where either value is NaN, these two return `other`.
template <class V> inline V max(V one, V other) { return one > other ? one : other; }
template <class V> inline V min(V one, V other) { return one < other ? one : other; }

template <class V> inline V abs(V values) {
    using Bits = Mask<Element<V>>;
    const Bits sign = std::bit_cast<Bits>(-V{});
    return std::bit_cast<V>(std::bit_cast<Bits>(values) & ~sign);
}

// Combines all lanes into one value, by halving the vector again and again.
template <class V, class Combine> inline Element<V> reduce(V values, Combine combine) {
    constexpr int half = lanes_of<V> / 2;
    if constexpr (half == 1) {
        return combine(values[0], values[1]);
    } else {
        return [&]<int... lane>(std::integer_sequence<int, lane...>) {
            return reduce(combine(__builtin_shufflevector(values, values, lane...),
                                  __builtin_shufflevector(values, values, (half + lane)...)),
                          combine);
        }(std::make_integer_sequence<int, half>{});
    }
}

template <class V> inline Element<V> sum(V values) {
    return reduce(values, [](auto one, auto other) { return one + other; });
}

template <class V> inline Element<V> highest(V values) {
    return reduce(values, [](auto one, auto other) { return max(one, other); });
}

template <class V> inline Element<V> lowest(V values) {
    return reduce(values, [](auto one, auto other) { return min(one, other); });
}

// The highest of the values that are offered, and the first place that has it. NaN is passed over.
template <class T> class Maximum {
  public:
    void offer(Vector<T> values) {
        const Vector<T> before = std::exchange(best_, max(values, best_));
        places_ = best_ != before ? next_ : places_;
        next_ += lanes<T>;
    }

    T value() const { return highest(best_); }

    Index place() const {
        if constexpr (sizeof(T) == 8) {
            return lowest(best_ == value() ? places_ : next_);
        } else {
            // Each pair step waits for this place, so one search finds it where doubles need two.
            // A key's high half is the value, with its bits changed to sort like an integer. Its
            // low half is ~place, which makes the first place win a tie.
            using Keys = Vector<std::uint64_t>;
            const auto bits = std::bit_cast<Mask<T>>(best_);
            const auto high = std::bit_cast<Keys>(bits ^ ((bits >> 31) & INT32_MAX));
            const auto low = std::bit_cast<Keys>(~places_);
            const auto even = std::bit_cast<Mask<double>>(high << 32 | (low & UINT32_MAX));
            const auto odd = std::bit_cast<Mask<double>>((high & ~Keys{} << 32) | low >> 32);
            return ~highest(max(even, odd)) & UINT32_MAX;
        }
    }

  private:
    Vector<T> best_ = broadcast(-infinity<T>);
    Mask<T> places_{}, next_ = iota<Integer<T>>();
};

template <class V> inline bool any(V mask) {
    return reduce(mask, [](auto one, auto other) { return one | other; }) != 0;
}

// Two vectors of doubles as one of floats. A single vector of twice the width would go through
// memory.
inline Vector<float> narrowed(Vector<double> first, Vector<double> second) {
    using Half = Vector<float, lanes<double>>;
    return [&]<int... lane>(std::integer_sequence<int, lane...>) {
        return __builtin_shufflevector(__builtin_convertvector(first, Half),
                                       __builtin_convertvector(second, Half), lane...);
    }(std::make_integer_sequence<int, lanes<float>>{});
}

// A full vector of T, from values that may have the other precision.
template <class T, class From> inline Vector<T> load_as(const From *from) {
    if constexpr (sizeof(T) < sizeof(From)) {
        return narrowed(load(from), load(from + lanes<From>));
    } else {
        return __builtin_convertvector((load<From, lanes<T>>(from)), Vector<T>);
    }
}

// Transposes a square of values: first its four quarters, then the quarters of each, and so on.
template <class V, std::size_t n, int size = n / 2>
[[gnu::always_inline]] inline void transpose(std::array<V, n> &rows) {
    static_assert(n == lanes_of<V>);
    const auto swap_corners = []<int... lane>(V &upper, V &lower,
                                              std::integer_sequence<int, lane...>) {
        const V one = upper, other = lower;
        upper = __builtin_shufflevector(one, other, (lane & size ? n + lane - size : lane)...);
        lower = __builtin_shufflevector(one, other, (lane & size ? n + lane : lane + size)...);
    };
#pragma GCC unroll 16
    for (std::size_t i = 0; i < n; ++i) {
        if (!(i & size)) {
            swap_corners(rows[i], rows[i + size], std::make_integer_sequence<int, n>{});
        }
    }
    if constexpr (size > 1) {
        transpose<V, n, size / 2>(rows);
    }
}

// out[j][i] = values[i][j], for `height` x `width` values.
template <class T, class Out>
void copy_transposed(View<const T> values, Index height, Index width, View<Out> out) {
    constexpr Index side = lanes<Out>;
    const Index whole_height = height - height % side, whole_width = width - width % side;
    for (Index j = 0; j < whole_width; j += side) {
        for (Index i = 0; i < whole_height; i += side) {
            std::array<Vector<Out>, side> square;
            for (Index k = 0; k < side; ++k) {
                square[k] = load_as<Out>(values[i + k] + j);
            }
            transpose(square);
            for (Index k = 0; k < side; ++k) {
                store(out[j + k] + i, square[k]);
            }
        }
    }
    for (Index j = 0; j < width; ++j) {
        for (Index i = j < whole_width ? whole_height : 0; i < height; ++i) {
            out[j][i] = static_cast<Out>(values[i][j]);
        }
    }
}

} // namespace KERNREG_TARGET
} // namespace kernreg::simd
