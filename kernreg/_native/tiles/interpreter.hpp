// Runs the steps of a program that work entry by entry. Only *.simd.cpp files include this.
#pragma once

#include "tiles/program.hpp"
#include "tiles/table.hpp"
#include "tiles/tile.hpp"

namespace kernreg::simd {
inline namespace KERNREG_TARGET {

template <class T> class Interpreter {
  public:
    // Steps take several vectors at a time, and so may run past a tile's last entry. The zeros
    // keep what they read there defined.
    explicit Interpreter(const Program &program)
        : steps_(program.steps), tiles_(program.tiles * tile_size<T>) {
        std::fill_n(tiles_.data(), program.tiles * tile_size<T>, 0);
    }

    T *tile_of(const Step &step) const { return &tiles_[step.tile * tile_size<T>]; }

    // Fills the step's tile, whose rows hold `stride` values.
    [[gnu::noinline, gnu::flatten]] void run(const Step &step, Side group, Side strip,
                                             Index stride) const {
        const Index count = group.size() * stride;
        const Reader a = reader(step, 0), b = reader(step, 1), c = reader(step, 2);
        T *out = tile_of(step);
        const auto side_by_side = [=](auto function, auto... operands) {
            for (Index at = 0; at < count; at += Index{together} * lanes<T>) {
                const Several values = function(operands(at)...);
                for (int i = 0; i < together; ++i) {
                    store(out + at + i * lanes<T>, values[i]);
                }
            }
        };
        const auto each = [=](auto function, auto... operands) {
            const auto of_several = [=](const auto &...several) {
                Several values;
                for (int i = 0; i < together; ++i) {
                    values[i] = function(several[i]...);
                }
                return values;
            };
            side_by_side(of_several, operands...);
        };
        switch (step.operation) {
        case Operation::outer_sum:
            return outer(step, group, strip, stride, [](V x, V z) { return x + z; });
        case Operation::outer_product:
            return outer(step, group, strip, stride, [](V x, V z) { return x * z; });
        case Operation::absolute:
            return each([](V x) { return abs(x); }, a);
        case Operation::sqrt:
            return each([](V x) { return sqrt(x); }, a);
        case Operation::exp:
            return side_by_side([](auto x) { return exp_in_units<true>(x); },
                                reader(step, 0, exp_unit<T>));
        case Operation::log:
            return each([](V x) { return log(x); }, a);
        case Operation::log1p:
            return each([](V x) { return log1p(x); }, a);
        case Operation::tanh:
            return side_by_side([](auto x) { return tanh(x); }, a);
        case Operation::add:
            return each([](V x, V y) { return x + y; }, a, b);
        case Operation::multiply:
            return each([](V x, V y) { return x * y; }, a, b);
        case Operation::divide:
            return each([](V x, V y) { return x / y; }, a, b);
        case Operation::power:
            return each([](V x, V y) { return pow(x, y); }, a, b);
        case Operation::maximum: // NaN in either operand must reach the checks.
            return each([](V x, V y) { return is_nan(x) ? x : max(x, y); }, a, b);
        case Operation::minimum:
            return each([](V x, V y) { return is_nan(x) ? x : min(x, y); }, a, b);
        case Operation::less:
            return each([](V x, V y) { return truth(x < y); }, a, b);
        case Operation::less_equal:
            return each([](V x, V y) { return truth(x <= y); }, a, b);
        case Operation::equal:
            return each([](V x, V y) { return truth(x == y); }, a, b);
        case Operation::where:
            return each([](V condition, V x, V y) { return condition != 0 ? x : y; }, a, b, c);
        default:
            each([](V x) { return x; }, a);
            if (step.operation != Operation::positive) {
                call_out(step, count);
            }
        }
    }

  private:
    using V = Vector<T>;
    static constexpr int together = 4;
    using Several = Vectors<T, together>;
    static constexpr std::array<T, together * lanes<T>> zeros{};

    // An operand's values. A constant reads the same zeros at every place.
    struct Reader {
        const T *values;
        Index place_mask;
        T factor, offset;

        Several operator()(Index at) const {
            Several read;
            for (int i = 0; i < together; ++i) {
                read[i] = factor * load(values + (at & place_mask) + i * lanes<T>) + offset;
            }
            return read;
        }
    };

    Reader reader(const Step &step, int number, double scale = 1) const {
        const Operand &operand = step.operands[number];
        const bool is_constant = operand.step == Operand::none;
        return {is_constant ? zeros.data() : tile_of(steps_[operand.step]), is_constant ? 0 : -1,
                static_cast<T>(scale * operand.factor), static_cast<T>(scale * operand.offset)};
    }

    static Mask<T> is_nan(V x) { return x != x; } // NOLINT(misc-redundant-expression)
    static V truth(Mask<T> mask) { return mask ? broadcast<T>(1) : V{}; }

    template <class Combine>
    void outer(const Step &step, Side group, Side strip, Index stride, Combine combine) const {
        std::array<T, strip_size<T>> across{};
        for (Index i = 0; i < strip.size(); ++i) {
            across[i] = static_cast<T>(strip.table.per_sample[step.first][strip.rows[i]]);
        }
        const View<T> out{tile_of(step), stride};
        for (Index j = 0; j < group.size(); ++j) {
            const V own =
                broadcast(static_cast<T>(group.table.per_sample[step.first][group.rows[j]]));
            for (Index i = 0; i < stride; i += lanes<T>) {
                store(out[j] + i, combine(own, load(&across[i])));
            }
        }
    }

    // Applies a function that exists only for scalars, and only in double precision.
    void call_out(const Step &step, Index count) const {
        T *tile = tile_of(step);
        std::array<double, tile_size<T>> values;
        std::copy_n(tile, count, values.data());
        if (step.operation == Operation::library) {
            std::transform(values.data(), values.data() + count, values.data(), step.function);
        } else if (step.callback(values.data(), count, step.parameters.data()) == 0) {
            values.fill(std::numeric_limits<double>::quiet_NaN());
        }
        std::copy_n(values.data(), count, tile);
    }

    std::span<const Step> steps_;
    Buffer<T> tiles_;
};

} // namespace KERNREG_TARGET
} // namespace kernreg::simd
