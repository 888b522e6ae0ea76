// A table that keeps its arrays alive.
#pragma once

#include <optional>

#include "python/binding.hpp"
#include "tiles/table.hpp"

namespace kernreg {

class PythonTable : public Table {
  public:
    PythonTable(const In2<double> &dense, const std::optional<In2<double>> &own_numbers);
    PythonTable(const In<double> &non_zeros, const In<std::int32_t> &columns,
                const In<Index> &row_starts, Index table_width,
                const std::optional<In2<double>> &own_numbers);

  private:
    void set_per_sample(const std::optional<In2<double>> &own_numbers);

    std::vector<nb::ndarray<nb::ro>> arrays_;
};

} // namespace kernreg
