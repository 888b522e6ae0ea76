// The thread pool for Python.
#include "base/threads.hpp"

#include "python/binding.hpp"

namespace kernreg {
namespace {

void run_signal_handlers() {
    const AcquireGil gil;
    if (PyErr_CheckSignals() != 0) {
        throw nb::python_error();
    }
}

nb::list spread(const nb::callable &work, const nb::list &items, int threads) {
    nb::list results;
    for (const nb::handle item : items) {
        results.append(item);
    }
    const auto count = static_cast<Index>(results.size());
    const ReleaseGil released;
    parallel_for(count, threads, [&](Index number) {
        const AcquireGil gil;
        results[number] = call(work, nb::object(results[number]));
    });
    return results;
}

// A context manager that calls `undo` when it is left, and once more if Ctrl-C interrupts that.
// One written in Python could be interrupted before its first line.
class Undoing {
  public:
    Undoing(nb::callable act, nb::callable undo) : act_(std::move(act)), undo_(std::move(undo)) {}

    void enter() const { undo_if_interrupted(act_); }
    void leave(const nb::args & /*exception*/) const { undo_if_interrupted(undo_); }

  private:
    void undo_if_interrupted(const nb::callable &work) const {
        try {
            call(work);
        } catch (const nb::python_error &) {
            call(undo_);
            throw;
        }
    }

    nb::callable act_, undo_;
};

} // namespace

void bind_threads(nb::module_ &module) {
    set_interrupt_check(run_signal_handlers);
    const nb::exception<Abandoned> abandoned(module, "Abandoned", PyExc_BaseException);
    nb::class_<Undoing>(module, "Undoing")
        .def(nb::init<nb::callable, nb::callable>())
        .def("__enter__", &Undoing::enter)
        .def("__exit__", &Undoing::leave);
    module.def("spread", spread)
        .def("usable", usable)
        .def("keep_serial", keep_serial)
        .def("checkpoint", checkpoint);
}

} // namespace kernreg
