// One pool of threads for the whole process. Any thread may use it, also after a fork.
#pragma once

#include <exception>
#include <functional>

#include "base/arrays.hpp"

namespace kernreg {

// Runs task(0) to task(count - 1) on up to `threads` threads, the caller's among them, and starts
// them in that order. Unless there is only one task, parallel work inside a task stays on its
// thread. The first exception stops the other tasks, and is rethrown once they have ended.
void parallel_for(Index count, int threads, const std::function<void(Index)> &task);

// Runs task(first, count) on ranges that cover [0, size) and start at multiples of `step`. An item
// takes about `nanoseconds`, from which follows how many ranges are worth making.
void parallel_ranges(Index size, Index step, double nanoseconds, int threads,
                     const std::function<void(Index, Index)> &task);

// How many of `threads` a `parallel_for` from here would get.
int usable(int threads);

// Sets whether parallel work from this thread stays on it, and returns the former setting.
// A task lifts this for a step that the other tasks wait for, since their cores are then idle.
bool keep_serial(bool serial);

// Call this between the steps of long work. It throws `Abandoned` if another task of an enclosing
// `parallel_for` has failed, and now and then runs the interrupt check.
void checkpoint();

struct Abandoned : std::exception {
    const char *what() const noexcept override { return "Another task failed."; }
};

// The check throws if the user has asked to stop. The pool's own threads never run it.
void set_interrupt_check(void (*check)());

} // namespace kernreg
