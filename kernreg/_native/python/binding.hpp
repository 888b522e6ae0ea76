// What the binding files share. They check shapes, types and index ranges, and hold no logic.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <initializer_list>
#include <memory>
#include <span>

#include "base/arrays.hpp"

namespace kernreg {

namespace nb = nanobind;
using namespace nb::literals;

void bind_threads(nb::module_ &module);
void bind_tiles(nb::module_ &module);
void bind_certificate(nb::module_ &module);
void bind_linear(nb::module_ &module);
void bind_matrices(nb::module_ &module);
void bind_smo(nb::module_ &module);
void bind_svm(nb::module_ &module);

// An input of another type or layout is copied. Bind an output with `noconvert()`, so that it is
// refused instead.
template <class T, int axes = 1>
using Out = nb::ndarray<nb::numpy, T, nb::ndim<axes>, nb::c_contig, nb::device::cpu>;
template <class T> using Out2 = Out<T, 2>;
template <class T> using In = Out<const T>;
template <class T> using In2 = Out2<const T>;

template <class Array> auto span_of(const Array &array) {
    return std::span(array.data(), array.size());
}

template <class Array> auto view_of(const Array &array) {
    return View<typename Array::Scalar>{array.data(), static_cast<Index>(array.shape(1))};
}

// Raises ValueError.
inline void require(bool condition, const char *message) {
    if (!condition) {
        throw nb::value_error(message);
    }
}

// Raises IndexError unless all indices lie in [0, size).
Indices checked(const In<Index> &indices, Index size);

// An uninitialised NumPy array.
template <class T, int axes = 1> Out<T, axes> new_array(std::initializer_list<std::size_t> shape) {
    std::size_t count = 1;
    for (const std::size_t size : shape) {
        if (__builtin_mul_overflow(count, size, &count) || count >> 56 != 0) {
            throw std::bad_alloc();
        }
    }
    auto buffer = std::make_unique<Buffer<T>>(static_cast<Index>(count) + 1);
    const nb::capsule owner(buffer.get(),
                            [](void *memory) noexcept { delete static_cast<Buffer<T> *>(memory); });
    return Out<T, axes>(buffer.release()->data(), shape, owner);
}

[[noreturn]] void sleep_for_good();

// Python ends a thread that asks for the GIL while the interpreter shuts down. It does so by
// unwinding the stack, which aborts the process if C++ is on it. Such a thread sleeps instead.
template <class Work> decltype(auto) sleep_if_ended_in(const Work &work) {
    try {
        return work();
    } catch (const std::exception &) {
        throw;
    } catch (...) {
        sleep_for_good();
    }
}

// Calls a Python function, which may give up the GIL and ask for it again.
template <class... Arguments> nb::object call(nb::handle function, const Arguments &...arguments) {
    return sleep_if_ended_in([&] { return function(arguments...); });
}

class ReleaseGil {
  public:
    ReleaseGil() : state_(PyEval_SaveThread()) {}
    ReleaseGil(const ReleaseGil &) = delete;
    ReleaseGil &operator=(const ReleaseGil &) = delete;
    ~ReleaseGil();

  private:
    PyThreadState *state_;
};

class AcquireGil {
  public:
    AcquireGil();
    AcquireGil(const AcquireGil &) = delete;
    AcquireGil &operator=(const AcquireGil &) = delete;
    ~AcquireGil() { PyGILState_Release(state_); }

  private:
    PyGILState_STATE state_ = PyGILState_UNLOCKED;
};

} // namespace kernreg
