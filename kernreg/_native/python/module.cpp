// The extension module, and what its binding files share.
#include <chrono>
#include <thread>

#include "base/dispatch.hpp"
#include "python/binding.hpp"

namespace kernreg {

void sleep_for_good() {
    while (true) {
        std::this_thread::sleep_for(std::chrono::hours(1));
    }
}

ReleaseGil::~ReleaseGil() {
    sleep_if_ended_in([this] { PyEval_RestoreThread(state_); });
}

AcquireGil::AcquireGil() {
    const bool is_new_to_python = PyGILState_GetThisThreadState() == nullptr;
    sleep_if_ended_in([this] { state_ = PyGILState_Ensure(); });
    if (is_new_to_python) {
        // One more claim keeps a helper's Python state, and its thread-local values, for good.
        PyGILState_Ensure();
    }
}

Indices checked(const In<Index> &indices, Index size) {
    // Outside the range, either index or last - index has its sign bit set. The baseline's vectors
    // can gather those bits, though they cannot compare such wide integers.
    const auto last = static_cast<std::uint64_t>(std::max<Index>(size, 0) - 1);
    std::uint64_t bits = 0;
    for (const std::uint64_t index : span_of(indices)) {
        bits |= index | (last - index);
    }
    if (bits >> 63 != 0) {
        throw nb::index_error("An index is out of range.");
    }
    return span_of(indices);
}

} // namespace kernreg

NB_MODULE(core, module) {
    using namespace kernreg;
    nb::set_leak_warnings(false); // A daemon thread may still hold our objects at exit.
    const Isa isa = instruction_set();
    module.def("instruction_set", [isa] { return name_of(isa); });
    bind_threads(module);
    bind_tiles(module);
    bind_linear(module);
    bind_matrices(module);
    bind_smo(module);
    bind_svm(module);
    bind_certificate(module);
}
