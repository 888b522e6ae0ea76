#include "base/dispatch.hpp"

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace kernreg {
namespace {

constexpr std::array widest_first{Isa::avx512, Isa::avx2, Isa::baseline};

#if defined(KERNREG_BUILDS_avx2) || defined(KERNREG_BUILDS_avx512)
bool has_avx2() { return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"); }
#endif

// The features are those that CMakeLists.txt turns on for each build.
bool can_run(Isa isa) {
    switch (isa) {
#ifdef KERNREG_BUILDS_avx512
    case Isa::avx512:
#ifdef KERNREG_EMULATE_AVX512
        return has_avx2();
#else
        return has_avx2() && __builtin_cpu_supports("avx512f") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
               __builtin_cpu_supports("avx512bw");
#endif
#endif
#ifdef KERNREG_BUILDS_avx2
    case Isa::avx2:
        return has_avx2();
#endif
#ifdef KERNREG_BUILDS_baseline
    case Isa::baseline:
        return true;
#endif
    default:
        return false;
    }
}

Isa widest_allowed() {
    const char *setting = std::getenv("KERNREG_SIMD");
    const std::string name = setting ? setting : "";
    for (const Isa isa : widest_first) {
        if (name.empty() || name == name_of(isa)) {
            return isa;
        }
    }
    throw std::invalid_argument("KERNREG_SIMD is '" + name +
                                "'. Set it to baseline, avx2 or avx512, or unset it.");
}

Isa choose() {
    const Isa cap = widest_allowed();
    for (const Isa isa : widest_first) {
        if (isa <= cap && can_run(isa)) {
            return isa;
        }
    }
    throw std::runtime_error("kernreg was built without an instruction set that this processor and "
                             "KERNREG_SIMD allow. Build it again without setting KERNREG_BUILDS.");
}

} // namespace

Isa instruction_set() {
    static const Isa chosen = choose();
    return chosen;
}

const char *name_of(Isa isa) {
    constexpr std::array names{"baseline", "avx2", "avx512"};
    return names[static_cast<int>(isa)];
}

} // namespace kernreg
