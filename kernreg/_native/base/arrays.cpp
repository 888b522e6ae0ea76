#include "base/arrays.hpp"

#include <sys/mman.h>

namespace kernreg {

void prefer_huge_pages([[maybe_unused]] void *memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
    constexpr std::size_t huge_page = std::size_t{1} << 21;
    if (bytes >= 2 * huge_page && std::align(huge_page, huge_page, memory, bytes)) {
        madvise(memory, bytes, MADV_HUGEPAGE); // A refusal costs only time.
    }
#endif
}

} // namespace kernreg
