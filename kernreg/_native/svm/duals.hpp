// Passes over the variables of a machine's dual, as _training/standard_form.py describes it.
#pragma once

#include <cmath>
#include <span>

#include "base/arrays.hpp"

namespace kernreg {

struct Variables {
    std::span<const double> p, lower, upper;
    std::span<const double> costs; // Of the absolute value: one for each variable, or one for all.

    Index size() const { return std::ssize(p); }
    double cost(Index v) const { return costs[costs.size() == 1 ? 0 : v]; }

    bool are_costs_sound() const {
        const auto is_finite = [](double value) { return std::isfinite(value); };
        const auto is_a_cost = [](double value) { return std::isfinite(value) && value >= 0; };
        return std::ranges::all_of(p, is_finite) && std::ranges::all_of(costs, is_a_cost);
    }

    // The first variable whose bounds hold no finite number, or else `size()`.
    Index first_without_room() const {
        Index v = 0;
        while (v < size() && lower[v] <= upper[v] && lower[v] < HUGE_VAL && upper[v] > -HUGE_VAL) {
            ++v;
        }
        return v;
    }

    // Writes the linear term and the upper bound of a = signs * b. Returns whether every a starts
    // at 0. The signs cannot be predicted, so nothing branches on them.
    bool fold_signs(std::span<const double> signs, double *linear, double *most) const {
        Index crossing = 0;
        for (Index v = 0; v < size(); ++v) {
            linear[v] = cost(v) + signs[v] * p[v];
            most[v] = upper[v] - lower[v];
            crossing += ((signs[v] > 0) & (lower[v] != 0)) | ((signs[v] < 0) & (upper[v] != 0));
        }
        return crossing == 0;
    }
};

} // namespace kernreg
