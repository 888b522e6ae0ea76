// A kernel as a list of steps, each of which fills a small tile with a value for every pair of
// samples x and z. Python records the steps, and interpreter.hpp runs them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/arrays.hpp"

namespace kernreg {

enum class Operation : std::uint8_t {
    // Sums over the features from `first` to `last`.
    dot,         // x z
    distance,    // (x - z)^2
    manhattan,   // |x - z|
    chi_squared, // (x - z)^2 / (x + z)
    overlap,     // min(x, z)
    matches,     // 1 if x = z
    gaussians,   // exp(-gamma (x - z)^2), where gamma is the step's parameter
    // Of the two samples' own numbers, from row `first` of `Table::per_sample`.
    outer_sum,
    outer_product,
    // Of the operands, entry by entry, as NumPy's functions of these names. True is 1 and false 0.
    positive,
    absolute,
    sqrt,
    exp,
    log,
    log1p,
    tanh,
    add,
    multiply,
    divide,
    power,
    maximum,
    minimum,
    less,
    less_equal,
    equal,
    where,
    // Of the first operand: a function of the C library, and a formula that Numba has compiled.
    library,
    callback,
};

constexpr bool is_sum_over_features(Operation operation) {
    return operation <= Operation::gaussians;
}

// factor * (the values of an earlier step) + offset. With no step it is the constant `offset`.
struct Operand {
    static constexpr int none = -1;

    int step = none;
    double factor = 0, offset = 0;
};

// Replaces `count` values with the formula's. Returns 0 if the formula raised an exception.
using Callback = std::intptr_t (*)(double *values, std::intptr_t count, const double *parameters);

struct Step {
    Operation operation = Operation::positive;
    std::array<Operand, 3> operands{};
    Index first = 0, last = 0;
    std::vector<double> parameters{};
    double (*function)(double) = nullptr;
    Callback callback = nullptr;
    int tile = 0; // Where its values go. `Program` assigns it.
};

// The names of the steps that work entry by entry, and a step of any kind by its name.
std::vector<std::string_view> function_names();
Step step_named(std::string_view name);

struct Program {
    // The last step gives the kernel's values. Throws if the steps do not fit together.
    Program(std::vector<Step> recorded, Index table_width, bool for_sparse, double entry_cost);

    // The same in single precision, for samples from which `origin` is subtracted first.
    Program in_single_precision(std::vector<double> origin, double entry_cost) const;

    // Whether the kernel is exp(-gamma |x - z|^2) with gamma >= 0, which has a loop of its own.
    bool is_gaussian() const;

    std::vector<Step> steps;
    Index width;
    bool is_sparse;
    double cost; // Rough nanoseconds for an entry.
    bool is_single = false;
    std::vector<double> centre; // With zeros after it, so that vectors can read past its end.
    Index per_sample_kinds = 0;
    int tiles = 0;
};

} // namespace kernreg
