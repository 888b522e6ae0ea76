// Checks the core's vector code against plain scalar loops, where there is no Python to run the
// tests with. `make neon` builds this for ARM, and runs it under qemu.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>

#include "matrices/kinds.hpp"
#include "matrices/whole.hpp"
#include "smo/solver.hpp"
#include "svm/class_pairs.hpp"
#include "tiles/kernel_values.hpp"

namespace {

using namespace kernreg;
using Numbers = std::vector<double>;

constexpr Index n = 613, width = 19;
constexpr int threads = 2;
int failures = 0;

void report(const std::string &what, double error, double allowed) {
    const bool passed = error <= allowed;
    std::printf("%-6s %-40s %.1e\n", passed ? "ok" : "FAILED", what.c_str(), error);
    failures += passed ? 0 : 1;
}

// The largest difference as a share of the largest expected value; NaN if any value is.
double error_of(const Numbers &found, const Numbers &expected) {
    double largest = 0, error = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
        const double difference = std::abs(found[i] - expected[i]);
        error = std::isnan(error) || difference <= error ? error : difference;
        largest = std::max(largest, std::abs(expected[i]));
    }
    return error / largest;
}

// Non-negative samples, a third of whose numbers are 0, in both forms.
struct Samples {
    Numbers values, non_zeros;
    std::vector<std::int32_t> features;
    std::vector<Index> starts{0}, rows = numbers_below(n);

    Samples() {
        std::mt19937 random(0);
        for (Index at = 0; at < n * width; ++at) {
            values.push_back(random() % 3 == 0 ? 0 : double(random() % 1000) / 1000);
            if (values.back() != 0) {
                non_zeros.push_back(values.back());
                features.push_back(static_cast<std::int32_t>(at % width));
            }
            if (at % width == width - 1) {
                starts.push_back(std::ssize(non_zeros));
            }
        }
    }

    Table table(bool is_sparse) const {
        return is_sparse ? Table{n, width, non_zeros, features, starts} : Table{n, width, values};
    }

    // K[i][j] = ending(sum over k of term(x[i][k], x[j][k]))
    Numbers matrix(double (*term)(double, double), double (*ending)(double)) const {
        Numbers K(n * n);
        for (Index at = 0; at < n * n; ++at) {
            for (Index k = 0; k < width; ++k) {
                K[at] += term(values[at / n * width + k], values[at % n * width + k]);
            }
            K[at] = ending(K[at]);
        }
        return K;
    }
};

Numbers times(const Numbers &K, const Numbers &weights) {
    Numbers sums(n);
    for (Index at = 0; at < n * n; ++at) {
        sums[at / n] += K[at] * weights[at % n];
    }
    return sums;
}

void check_matrix(const std::string &name, const Matrix &matrix, const Numbers &K) {
    const double allowed = matrix.is_single ? 3e-6 : 1e-14;
    const std::vector<Index> rows = numbers_below(n);
    Numbers block(n * n), whole(n * n), sums(n), weights(n);
    std::ranges::transform(rows, weights.begin(), [](Index i) { return 1.0 + double(i % 7); });
    matrix.product(rows, rows, weights, sums, threads);
    matrix.block(rows, rows, View<double>{block.data(), n}, threads);
    write_whole(matrix, {whole.data(), n}, threads);
    report(name + ", product", error_of(sums, times(K, weights)), allowed);
    report(name + ", block", error_of(block, K), allowed);
    report(name + ", whole", error_of(whole, K), allowed);
}

// The gap of a C-SVC at SMO's answer, from scalar sums.
double kkt_gap_of_a_fit(const Samples &samples, const Matrix &fast, const Matrix &exact,
                        const Numbers &K, double tol) {
    constexpr double C = 3;
    Numbers signs(n), alpha(n), beta(n);
    for (Index i = 0; i < n; ++i) {
        signs[i] = (samples.values[i * width] > 0.3) != (i % 10 == 0) ? 1 : -1;
    }
    const Numbers p(n, -1), upper(n, C), b{0}, tols{tol};
    const std::vector<Index> edges{0, n}, most_steps{1'000'000};
    Index steps = 0;
    bool gave_up = false;
    smo::solve({{edges}, signs, p, upper, {b.data(), 1}},
               {samples.rows, {}, alpha, tols, most_steps, {&steps, 1}, {&gave_up, 1}},
               {fast, exact, 1, fast.is_single, 256, 256, false, threads, {}});
    std::ranges::transform(alpha, signs, beta.begin(), std::multiplies());
    const Numbers sums = times(K, beta);
    double highest = -HUGE_VAL, lowest = HUGE_VAL;
    for (Index i = 0; i < n; ++i) {
        const double score = signs[i] - sums[i];
        highest = beta[i] < std::max(signs[i] * C, 0.0) ? std::max(highest, score) : highest;
        lowest = beta[i] > std::min(signs[i] * C, 0.0) ? std::min(lowest, score) : lowest;
    }
    return highest - lowest + std::abs(std::accumulate(beta.begin(), beta.end(), 0.0));
}

// function(factor * geometry + offset, 0.3)
struct Case {
    const char *geometry, *function;
    double factor, offset;
    double (*term)(double, double), (*ending)(double);

    Program program(bool is_sparse) const {
        Step sum = step_named(geometry), last = step_named(function);
        sum.last = width;
        sum.parameters = {2};
        last.operands = {Operand{0, factor, offset}, Operand{Operand::none, 0, 0.3}};
        return {{sum, last}, width, is_sparse, 1};
    }
};

double square(double x) { return x * x; }

const auto cases = std::to_array<Case>({
    {"distance", "exp", -0.5, 0, [](double x, double z) { return square(x - z); },
     [](double sum) { return std::exp(-0.5 * sum); }},
    {"dot", "tanh", 0.5, -1, [](double x, double z) { return x * z; },
     [](double sum) { return std::tanh(0.5 * sum - 1); }},
    {"manhattan", "power", 1, 0, [](double x, double z) { return std::abs(x - z); },
     [](double sum) { return std::pow(sum, 0.3); }},
    {"chi_squared", "log1p", 1, 0,
     [](double x, double z) { return x + z == 0 ? 0 : square(x - z) / (x + z); },
     [](double sum) { return std::log1p(sum); }},
    {"overlap", "sqrt", 1, 0, [](double x, double z) { return std::min(x, z); },
     [](double sum) { return std::sqrt(sum); }},
    {"matches", "exp", 0.1, 1, [](double x, double z) { return x == z ? 1.0 : 0.0; },
     [](double sum) { return std::exp(0.1 * sum + 1); }},
    {"gaussians", "log", 1, 0, [](double x, double z) { return std::exp(-2 * square(x - z)); },
     [](double sum) { return std::log(sum); }},
});

void check_kernel(const Samples &samples, const Case &kernel, bool is_sparse, const Numbers &K) {
    const Table table = samples.table(is_sparse);
    const Program program = kernel.program(is_sparse);
    const Program single = program.in_single_precision(Numbers(is_sparse ? 0 : width), 1);
    Timer timer;
    const auto refuse = [](Index) { std::abort(); };
    const auto exact = computed_matrix(program, {table, samples.rows}, timer, refuse);
    const auto fast = computed_matrix(single, {table, samples.rows}, timer, refuse);
    const std::string name = std::string(is_sparse ? "sparse " : "") + kernel.geometry;
    check_matrix(name, *exact, K);
    check_matrix(name + " in float", *fast, K);
    if (program.is_gaussian()) {
        report(name + ", KKT gap", kkt_gap_of_a_fit(samples, *exact, *exact, K, 1e-8), 1e-8);
        report(name + " in float, KKT gap", kkt_gap_of_a_fit(samples, *fast, *exact, K, 1e-3),
               1e-3);
    }
}

void check_stored(const Samples &samples) {
    const Numbers K = samples.matrix(cases[1].term, [](double sum) { return sum; }), ones(width, 1);
    const auto stored = stored_matrix(View<const double>{K.data(), n}, n);
    check_matrix("stored", *stored, K);
    check_matrix("cached", *cached_matrix<float>(*stored, 100), K);
    check_matrix("factored", *factored_matrix(samples.table(false), ones), K);
    std::vector<float> rounded(n * n);
    std::vector<std::int32_t> rest(n * n);
    write_split(*stored, {rounded.data(), n}, {rest.data(), n}, threads);
    check_matrix("split", *stored_matrix(SplitView{{rounded.data(), n}, {rest.data(), n}}, n), K);

    const Numbers weights(K.begin(), K.begin() + n);
    Numbers sums(n);
    dispatch([&]<Isa isa> { add_weighted_rows<isa>(weights, {K.data(), n}, sums.data()); });
    report("weighted rows", error_of(sums, times(K, weights)), 1e-14);
}

} // namespace

int main() {
    const Samples samples;
    for (const Case &kernel : cases) {
        const Numbers K = samples.matrix(kernel.term, kernel.ending);
        check_kernel(samples, kernel, false, K);
        if (step_named(kernel.geometry).operation <= Operation::distance) {
            check_kernel(samples, kernel, true, K);
        }
    }
    check_stored(samples);
    std::printf("%d checks failed.\n", failures);
    return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
