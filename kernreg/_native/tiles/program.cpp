#include "tiles/program.hpp"

#include <cmath>
#include <stdexcept>
#include <string>
#include <utility>

namespace kernreg {
namespace {

struct Named {
    std::string_view name;
    Operation operation;
    double (*function)(double) = nullptr;
};

using enum Operation;

constexpr auto operations = std::to_array<Named>({
    {"dot", dot},
    {"distance", distance},
    {"manhattan", manhattan},
    {"chi_squared", chi_squared},
    {"overlap", overlap},
    {"matches", matches},
    {"gaussians", gaussians},
    {"outer_sum", outer_sum},
    {"outer_product", outer_product},
    {"positive", positive},
    {"absolute", absolute},
    {"sqrt", Operation::sqrt},
    {"exp", Operation::exp},
    {"log", Operation::log},
    {"log1p", Operation::log1p},
    {"tanh", Operation::tanh},
    {"add", add},
    {"multiply", multiply},
    {"divide", divide},
    {"power", power},
    {"maximum", maximum},
    {"minimum", minimum},
    {"less", less},
    {"less_equal", less_equal},
    {"equal", equal},
    {"where", where},
    {"callback", callback},
    {"sin", library, std::sin},
    {"cos", library, std::cos},
    {"tan", library, std::tan},
    {"arcsin", library, std::asin},
    {"arccos", library, std::acos},
    {"arctan", library, std::atan},
    {"sinh", library, std::sinh},
    {"cosh", library, std::cosh},
    {"expm1", library, std::expm1},
    {"erf", library, std::erf},
});

void require(bool condition, const char *message) {
    if (!condition) {
        throw std::invalid_argument(message);
    }
}

// Gives each step a tile, and reuses it once no later step reads it. Returns how many there are.
int assign_tiles(std::vector<Step> &steps) {
    std::vector<int> last_reader(steps.size()), busy_until;
    for (int number = 0; number < std::ssize(steps); ++number) {
        for (const Operand &operand : steps[number].operands) {
            require(Operand::none <= operand.step && operand.step < number,
                    "A step can only read earlier steps.");
            if (operand.step != Operand::none) {
                last_reader[operand.step] = number;
            }
        }
    }
    for (int number = 0; number < std::ssize(steps); ++number) {
        int tile = 0;
        while (tile < std::ssize(busy_until) && busy_until[tile] > number) {
            ++tile;
        }
        busy_until.resize(std::max<std::size_t>(busy_until.size(), tile + 1));
        busy_until[tile] = last_reader[number];
        steps[number].tile = tile;
    }
    return static_cast<int>(busy_until.size());
}

} // namespace

std::vector<std::string_view> function_names() {
    std::vector<std::string_view> names;
    for (const Named &named : operations) {
        if (named.operation >= positive && named.operation != callback) {
            names.push_back(named.name);
        }
    }
    return names;
}

Step step_named(std::string_view name) {
    for (const Named &named : operations) {
        if (named.name == name) {
            return {.operation = named.operation, .function = named.function};
        }
    }
    throw std::invalid_argument("There is no operation '" + std::string(name) + "'.");
}

Program::Program(std::vector<Step> recorded, Index table_width, bool for_sparse, double entry_cost)
    : steps(std::move(recorded)), width(table_width), is_sparse(for_sparse), cost(entry_cost),
      tiles(assign_tiles(steps)) {
    require(!steps.empty(), "A program needs a step.");
    for (const Step &step : steps) {
        const Operation operation = step.operation;
        if (is_sum_over_features(operation)) {
            require(0 <= step.first && step.first <= step.last && step.last <= width,
                    "A step reads features that the table does not have.");
            require(!is_sparse || (operation <= distance && step.last - step.first == width),
                    "Sparse tables allow only dot products and distances of whole rows.");
        } else if (operation == outer_sum || operation == outer_product) {
            require(0 <= step.first && step.first < std::ssize(steps),
                    "A step reads numbers that the table does not have.");
            per_sample_kinds = std::max(per_sample_kinds, step.first + 1);
        }
        require(operation != gaussians || step.parameters.size() == 1, "The step needs its gamma.");
        require(operation != callback || step.callback, "The step needs an address.");
    }
}

Program Program::in_single_precision(std::vector<double> origin, double entry_cost) const {
    require(std::ssize(origin) == (is_sparse ? 0 : width), "The origin has the wrong length.");
    Program single = *this;
    single.is_single = true;
    single.centre = std::move(origin);
    single.centre.resize(single.centre.size() + cache_line / sizeof(float));
    single.cost = entry_cost;
    for (Step &step : single.steps) {
        // Multiplying by the reciprocal is quicker, and its extra rounding does not matter here.
        auto &[numerator, denominator, unused] = step.operands;
        if (step.operation == divide && denominator.step == Operand::none) {
            step.operation = positive;
            numerator.factor /= denominator.offset;
            numerator.offset /= denominator.offset;
        }
    }
    return single;
}

bool Program::is_gaussian() const {
    const Operand &exponent = steps.back().operands[0];
    return steps.size() == 2 && steps[0].operation == distance &&
           steps[0].last - steps[0].first == width && steps[1].operation == Operation::exp &&
           exponent.step == 0 && exponent.factor <= 0 && exponent.offset == 0;
}

} // namespace kernreg
