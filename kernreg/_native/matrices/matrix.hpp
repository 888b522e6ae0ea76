// A real symmetric matrix K as a solver sees it, wherever its values live.
#pragma once

#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "base/arrays.hpp"

namespace kernreg {

using StoredValues = std::variant<View<const float>, View<const double>>;

// Indices lie in [0, size), in any order, and may repeat. Several threads may call at once.
//
// A matrix computes in one precision, and converts a block to the type that is asked for. One in
// single precision may give values that are not finite; one in double precision throws instead if
// its kernel does.
class Matrix {
  public:
    struct Traits {
        Index size = 0;
        double cost = 0;    // Rough nanoseconds to compute an entry; 0 if it is in memory.
        double latency = 0; // Nanoseconds that any large product takes, on other machines.
        bool is_single = false;
    };

    explicit Matrix(const Traits &traits)
        : size(traits.size), cost(traits.cost), latency(traits.latency),
          is_single(traits.is_single) {}
    Matrix(const Matrix &) = delete;
    Matrix &operator=(const Matrix &) = delete;
    virtual ~Matrix() = default;

    // out[i][j] = K[rows[i], columns[j]]. Nothing beyond these columns is written.
    virtual void block(Indices rows, Indices columns, View<float> out, int threads) const = 0;
    virtual void block(Indices rows, Indices columns, View<double> out, int threads) const = 0;

    // out[i] = sum over j of K[rows[i], columns[j]] * weights[j].
    virtual void product(Indices rows, Indices columns, std::span<const double> weights,
                         std::span<double> out, int threads) const = 0;

    // If the values can be read directly, returns them and fills `places`, so that
    // K[rows[i], rows[j]] = values[places[i]][places[j]].
    virtual std::optional<StoredValues> in_memory(Indices /*rows*/,
                                                  std::span<Index> /*places*/) const {
        return std::nullopt;
    }

    Traits traits() const { return {size, cost, latency, is_single}; }

    const Index size;
    const double cost, latency;
    const bool is_single;
};

// A base for a class that writes both kinds of block with one template, `fill`.
template <class Derived> class MatrixWithFill : public Matrix {
  public:
    using Matrix::Matrix;

    void block(Indices rows, Indices columns, View<float> out, int threads) const final {
        static_cast<const Derived &>(*this).fill(rows, columns, out, threads);
    }

    void block(Indices rows, Indices columns, View<double> out, int threads) const final {
        static_cast<const Derived &>(*this).fill(rows, columns, out, threads);
    }
};

// items[places[0]], items[places[1]] and so on.
template <class Items> auto looked_up(const Items &items, Indices places) {
    std::vector<typename Items::value_type> found(places.size());
    std::ranges::transform(places, found.begin(), [&](Index place) { return items[place]; });
    return found;
}

} // namespace kernreg
