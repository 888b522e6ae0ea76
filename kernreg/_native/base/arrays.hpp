// Indices, scratch memory and views of two-dimensional arrays.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <new>
#include <numeric>
#include <span>
#include <vector>

namespace kernreg {

using Index = std::int64_t;
using Indices = std::span<const Index>;

constexpr Index cache_line = 64; // Bytes.

constexpr Index divide_up(Index count, Index step) { return (count + step - 1) / step; }
constexpr Index round_up(Index count, Index step) { return divide_up(count, step) * step; }

// 0, 1, 2 and so on.
inline std::vector<Index> numbers_below(Index count) {
    std::vector<Index> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

// Writes the numbers below the size of `out` that pass the test, and returns how many do. It has
// no branch, for tests whose outcome cannot be predicted.
template <class Test> Index list_where(std::span<Index> out, Test test) {
    Index count = 0;
    for (Index number = 0; number < std::ssize(out); ++number) {
        out[count] = number;
        count += static_cast<Index>(test(number));
    }
    return count;
}

// The items from `first` on: `most` of them, or as many as there are.
template <class T> std::span<T> part_of(std::span<T> items, Index first, Index most) {
    return items.subspan(first, std::min<Index>(most, std::ssize(items) - first));
}

// Rows that lie `stride` values apart, in memory that someone else owns.
template <class T> struct View {
    T *data = nullptr;
    Index stride = 0;

    T *operator[](Index row) const { return data + row * stride; }
    View from(Index row, Index column) const { return {(*this)[row] + column, stride}; }
};

// Asks the system to back a large allocation with huge pages, which are quicker to touch.
void prefer_huge_pages(void *memory, std::size_t bytes);

// Uninitialised memory that starts on a cache line. Keep one between rounds: the first touch of a
// fresh page can cost more than the work that is done on it.
template <class T> class Buffer {
  public:
    Buffer() = default;
    explicit Buffer(Index count) { reserve(count); }

    // Returns room for `count` values. The contents are lost if the buffer has to grow.
    T *reserve(Index count) {
        if (count > capacity_) {
            memory_.reset();
            capacity_ = 0;
            memory_.reset(static_cast<T *>(::operator new(count * sizeof(T), alignment)));
            capacity_ = count;
            prefer_huge_pages(static_cast<void *>(data()), count * sizeof(T));
        }
        return data();
    }

    T *data() const { return memory_.get(); }
    T &operator[](Index at) const { return data()[at]; }

  private:
    static constexpr std::align_val_t alignment{cache_line};
    struct Free {
        void operator()(T *memory) const {
            ::operator delete(static_cast<void *>(memory), alignment);
        }
    };

    std::unique_ptr<T, Free> memory_;
    Index capacity_ = 0;
};

} // namespace kernreg
