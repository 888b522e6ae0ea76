// Matrices that are another one, indexed, shifted or padded.
#include <unordered_map>

#include "matrices/kinds.hpp"

namespace kernreg {
namespace {

// Some rows without their repeats, and the place of each given row among them.
struct Distinct {
    std::vector<Index> rows, places;

    Distinct(Indices given, Index size) : places(given.size()) {
        std::vector<Index> place_of(size, -1);
        for (Index i = 0; i < std::ssize(given); ++i) {
            Index &place = place_of[given[i]];
            if (place < 0) {
                place = std::ssize(rows);
                rows.push_back(given[i]);
            }
            places[i] = place;
        }
    }
};

class IndexedMatrix final : public MatrixWithFill<IndexedMatrix> {
  public:
    IndexedMatrix(const Matrix &base, Indices index, bool repeats)
        : MatrixWithFill({std::ssize(index), base.cost, base.latency, base.is_single}), base_(base),
          index_(index), repeats_(repeats) {}

    template <class T> void fill(Indices rows, Indices columns, View<T> out, int threads) const {
        base_.block(looked_up(index_, rows), looked_up(index_, columns), out, threads);
    }

    void product(Indices rows, Indices columns, std::span<const double> weights,
                 std::span<double> out, int threads) const override {
        const auto left = looked_up(index_, rows), right = looked_up(index_, columns);
        if (!repeats_) {
            base_.product(left, right, weights, out, threads);
            return;
        }
        const Distinct own_rows(left, base_.size), own_columns(right, base_.size);
        std::vector<double> merged(own_columns.rows.size()), sums(own_rows.rows.size());
        for (Index j = 0; j < std::ssize(weights); ++j) {
            merged[own_columns.places[j]] += weights[j];
        }
        base_.product(own_rows.rows, own_columns.rows, merged, sums, threads);
        std::ranges::transform(own_rows.places, out.begin(), [&](Index at) { return sums[at]; });
    }

    std::optional<StoredValues> in_memory(Indices rows, std::span<Index> places) const override {
        return base_.in_memory(looked_up(index_, rows), places);
    }

  private:
    const Matrix &base_;
    Indices index_;
    bool repeats_;
};

class ShiftedMatrix final : public MatrixWithFill<ShiftedMatrix> {
  public:
    ShiftedMatrix(const Matrix &base, std::span<const double> shift)
        : MatrixWithFill(base.traits()), base_(base), shift_(shift) {}

    template <class T> void fill(Indices rows, Indices columns, View<T> out, int threads) const {
        base_.block(rows, columns, out, threads);
        std::unordered_multimap<Index, Index> places_of_row(rows.size());
        for (Index i = 0; i < std::ssize(rows); ++i) {
            places_of_row.emplace(rows[i], i);
        }
        for (Index j = 0; j < std::ssize(columns); ++j) {
            for (auto [place, end] = places_of_row.equal_range(columns[j]); place != end; ++place) {
                out[place->second][j] += static_cast<T>(shift_[columns[j]]);
            }
        }
    }

    void product(Indices rows, Indices columns, std::span<const double> weights,
                 std::span<double> out, int threads) const override {
        base_.product(rows, columns, weights, out, threads);
        std::vector<double> weight_of(size);
        for (Index j = 0; j < std::ssize(columns); ++j) {
            weight_of[columns[j]] += weights[j];
        }
        for (Index i = 0; i < std::ssize(rows); ++i) {
            out[i] += shift_[rows[i]] * weight_of[rows[i]];
        }
    }

  private:
    const Matrix &base_;
    std::span<const double> shift_;
};

// The base is asked for its first row in the place of the last, and that answer is then cleared.
class PaddedMatrix final : public MatrixWithFill<PaddedMatrix> {
  public:
    explicit PaddedMatrix(const Matrix &base)
        : MatrixWithFill({base.size + 1, base.cost, base.latency, base.is_single}), base_(base) {}

    template <class T> void fill(Indices rows, Indices columns, View<T> out, int threads) const {
        base_.block(within_base(rows), within_base(columns), out, threads);
        for (Index i = 0; i < std::ssize(rows); ++i) {
            if (rows[i] == base_.size) {
                std::fill_n(out[i], columns.size(), T{0});
            }
        }
        for (Index j = 0; j < std::ssize(columns); ++j) {
            for (Index i = 0; columns[j] == base_.size && i < std::ssize(rows); ++i) {
                out[i][j] = 0;
            }
        }
    }

    void product(Indices rows, Indices columns, std::span<const double> weights,
                 std::span<double> out, int threads) const override {
        std::vector<double> own_weights(weights.size());
        for (Index j = 0; j < std::ssize(columns); ++j) {
            own_weights[j] = columns[j] == base_.size ? 0 : weights[j];
        }
        base_.product(within_base(rows), within_base(columns), own_weights, out, threads);
        for (Index i = 0; i < std::ssize(rows); ++i) {
            out[i] = rows[i] == base_.size ? 0 : out[i];
        }
    }

  private:
    std::vector<Index> within_base(Indices given) const {
        std::vector<Index> found(given.begin(), given.end());
        std::ranges::replace(found, base_.size, Index{0});
        return found;
    }

    const Matrix &base_;
};

} // namespace

MatrixPointer padded_matrix(const Matrix &base) { return std::make_unique<PaddedMatrix>(base); }

MatrixPointer indexed_matrix(const Matrix &base, Indices index, bool repeats) {
    return std::make_unique<IndexedMatrix>(base, index, repeats);
}

MatrixPointer shifted_matrix(const Matrix &base, std::span<const double> shift) {
    return std::make_unique<ShiftedMatrix>(base, shift);
}

} // namespace kernreg
