// Adds up the kernel values that are computed, and the time that they take on each thread.
#pragma once

#include <pthread.h>

#include <chrono>
#include <map>
#include <mutex>

namespace kernreg {

class Timer {
  public:
    template <class Work> void time(std::size_t entries, const Work &work) {
        const auto began = std::chrono::steady_clock::now();
        work();
        const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - began;
        const std::scoped_lock lock(mutex_);
        seconds_[pthread_self()] += taken.count();
        entries_ += entries;
    }

    std::size_t entries() const {
        const std::scoped_lock lock(mutex_);
        return entries_;
    }

    std::map<pthread_t, double> seconds() const {
        const std::scoped_lock lock(mutex_);
        return seconds_;
    }

  private:
    mutable std::mutex mutex_;
    std::map<pthread_t, double> seconds_;
    std::size_t entries_ = 0;
};

} // namespace kernreg
