// The extension module, and what its binding files share.
#include <chrono>
#include <thread>

#include "base/dispatch.hpp"
#include "base/threads.hpp"
#include "python/binding.hpp"

namespace kernreg {
namespace {

// Python's C functions throw nothing, so the stack unwinds only if the thread is being ended.
template <class Work> void sleep_if_ended_in(const Work &work) {
    try {
        work();
    } catch (...) {
        while (true) {
            std::this_thread::sleep_for(std::chrono::hours(1));
        }
    }
}

void run_signal_handlers() {
    const AcquireGil gil;
    if (PyErr_CheckSignals() != 0) {
        throw nb::python_error();
    }
}

} // namespace

ReleaseGil::~ReleaseGil() {
    sleep_if_ended_in([this] { PyEval_RestoreThread(state_); });
}

AcquireGil::AcquireGil() {
    sleep_if_ended_in([this] { state_ = PyGILState_Ensure(); });
}

Indices checked(const In<Index> &indices, Index size) {
    bool outside = false;
    for (const Index index : span_of(indices)) {
        outside |= static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(size);
    }
    if (outside) {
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
    set_interrupt_check(run_signal_handlers);
    bind_matrices(module);
}
