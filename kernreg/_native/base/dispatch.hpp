// Chooses between the builds of the vector code.
//
// Each *.simd.cpp file is compiled once for every instruction set. It defines function templates
// whose first parameter is an `Isa`, and instantiates them for `simd::target` alone.
#pragma once

#include <cstdint>

namespace kernreg {

// The baseline is SSE2 on x86-64, and NEON on ARM.
enum class Isa : std::uint8_t { baseline, avx2, avx512 };

// The widest build that the processor runs and that KERNREG_SIMD allows. The first call decides,
// and throws if there is none.
Isa instruction_set();
const char *name_of(Isa isa);

// Returns `work.operator()<instruction_set()>()`.
template <class Work> decltype(auto) dispatch(const Work &work) {
    switch (instruction_set()) {
#ifdef KERNREG_BUILDS_avx512
    case Isa::avx512:
        return work.template operator()<Isa::avx512>();
#endif
#ifdef KERNREG_BUILDS_avx2
    case Isa::avx2:
        return work.template operator()<Isa::avx2>();
#endif
#ifdef KERNREG_BUILDS_baseline
    case Isa::baseline:
        return work.template operator()<Isa::baseline>();
#endif
    default:
        __builtin_unreachable();
    }
}

} // namespace kernreg
