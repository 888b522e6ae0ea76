#include "base/threads.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace kernreg {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// Waking a sleeping thread can take longer than a solver's round, so one stays awake this long.
constexpr auto time_awake = 1ms;
constexpr auto time_between_interrupt_checks = 50ms;
constexpr double shortest_task_nanoseconds = 2e4;
constexpr int most_helpers = 256;

struct Job;

struct ThreadState {
    const Job *job = nullptr; // The innermost job that this thread works for.
    bool is_serial = false;
    bool is_helper = false;
    Clock::time_point next_interrupt_check;
};

thread_local ThreadState this_thread;
std::atomic<void (*)()> interrupt_check = nullptr;

// One call of `parallel_for`.
struct Job {
    const std::function<void(Index)> &task;
    const Index count;
    const Job *const outer = this_thread.job;
    std::atomic<Index> next = 0;
    std::atomic<int> helpers = 0; // Those at work on it now.
    std::atomic<bool> has_failed = false;
    std::exception_ptr failure = nullptr;

    void take_tasks() {
        const Job *former_job = std::exchange(this_thread.job, this);
        const bool was_serial = keep_serial(true);
        record_failure_of([this] {
            for (Index number = next++; number < count; number = next++) {
                checkpoint();
                task(number);
            }
        });
        keep_serial(was_serial);
        this_thread.job = former_job;
    }

    template <class Work> void record_failure_of(const Work &work) {
        try {
            work();
        } catch (...) {
            if (!has_failed.exchange(true)) {
                failure = std::current_exception();
            }
        }
    }
};

// Returns whether the condition came true within `time_awake`. Yielding matters where there are
// more threads than cores: the thread that we wait for may need this core.
template <class Condition> bool comes_true_soon(const Condition &condition) {
    const auto deadline = Clock::now() + time_awake;
    while (!condition()) {
        if (Clock::now() > deadline) {
            return false;
        }
        std::this_thread::yield();
    }
    return true;
}

class Pool {
  public:
    // The caller never waits for a helper to arrive: it takes the tasks itself meanwhile.
    void run(Job &job, int helpers) {
        request_help(job, helpers);
        job.take_tasks();
        withdraw_requests(job);
        const auto is_done = [&] { return job.helpers == 0; };
        if (comes_true_soon(is_done)) {
            return;
        }
        while (!is_done()) {
            job.record_failure_of(checkpoint);
            std::unique_lock lock(mutex_);
            helper_left_.wait_for(lock, time_between_interrupt_checks, is_done);
        }
    }

  private:
    void request_help(Job &job, int helpers) {
        {
            const std::scoped_lock lock(mutex_);
            requests_.insert(requests_.end(), helpers, &job);
            try {
                for (; idle_ < std::ssize(requests_) && size_ < most_helpers; ++idle_, ++size_) {
                    std::thread([this] { serve(); }).detach();
                }
            } catch (const std::system_error &) { // NOLINT(bugprone-empty-catch)
                // The system allows no more threads, so those that we have do the work.
            }
        }
        ++requests_made_;
        for (int woken = 0; woken < helpers; ++woken) {
            help_wanted_.notify_one();
        }
    }

    void withdraw_requests(Job &job) {
        const std::scoped_lock lock(mutex_);
        std::erase(requests_, &job);
    }

    [[noreturn]] void serve() {
        this_thread.is_helper = true;
        std::unique_lock lock(mutex_);
        while (true) {
            wait_for_request(lock);
            Job &job = *requests_.front();
            requests_.erase(requests_.begin());
            --idle_;
            ++job.helpers;
            lock.unlock();
            job.take_tasks();
            lock.lock();
            ++idle_;
            --job.helpers; // From here on the job may be gone.
            helper_left_.notify_all();
        }
    }

    void wait_for_request(std::unique_lock<std::mutex> &lock) {
        while (requests_.empty()) {
            const unsigned seen = requests_made_;
            lock.unlock();
            const bool was_asked = comes_true_soon([&] { return requests_made_ != seen; });
            lock.lock();
            if (!was_asked && requests_.empty()) {
                help_wanted_.wait(lock);
            }
        }
    }

    std::mutex mutex_;
    std::condition_variable help_wanted_, helper_left_;
    std::vector<Job *> requests_; // A job stands here once for each helper that it still wants.
    std::atomic<unsigned> requests_made_ = 0;
    int size_ = 0, idle_ = 0;
};

// A pool is never destroyed, as its threads may outlive `main`. A forked child inherits none of
// them, and perhaps a locked mutex, so it gets a new pool.
Pool *pool = [] {
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
    return new Pool;
}();

} // namespace

void parallel_for(Index count, int threads, const std::function<void(Index)> &task) {
    if (count == 1) {
        task(0);
        return;
    }
    Job job{task, count};
    const Index helpers = std::min<Index>({usable(threads), count, most_helpers}) - 1;
    if (helpers > 0) {
        pool->run(job, static_cast<int>(helpers));
    } else {
        job.take_tasks();
    }
    if (job.failure) {
        std::rethrow_exception(job.failure);
    }
}

void parallel_ranges(Index size, Index step, double nanoseconds, int threads,
                     const std::function<void(Index, Index)> &task) {
    threads = usable(threads);
    if (threads == 1 || !(double(size) * nanoseconds >= 3 * shortest_task_nanoseconds)) {
        task(0, size);
        return;
    }
    // Ranges get shorter towards the end, so that threads finish together however late they began.
    const auto shortest = static_cast<Index>(shortest_task_nanoseconds / nanoseconds) + 1;
    std::vector<Index> edges{0};
    while (edges.back() < size) {
        const Index share = (size - edges.back()) / (2 * Index{threads});
        edges.push_back(std::min(size, edges.back() + round_up(std::max(share, shortest), step)));
    }
    parallel_for(std::ssize(edges) - 1, threads,
                 [&](Index range) { task(edges[range], edges[range + 1] - edges[range]); });
}

int usable(int threads) { return this_thread.is_serial ? 1 : std::max(threads, 1); }

bool keep_serial(bool serial) { return std::exchange(this_thread.is_serial, serial); }

void checkpoint() {
    ThreadState &state = this_thread;
    for (const Job *job = state.job; job; job = job->outer) {
        if (job->has_failed) {
            throw Abandoned();
        }
    }
    const auto check = interrupt_check.load();
    if (state.is_helper || !check) {
        return;
    }
    if (const auto now = Clock::now(); now >= state.next_interrupt_check) {
        state.next_interrupt_check = now + time_between_interrupt_checks;
        check();
    }
}

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

} // namespace kernreg
