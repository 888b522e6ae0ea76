#include "matrices/whole.hpp"

#include <atomic>

#include "base/threads.hpp"
#include "matrices/rows.hpp"

namespace kernreg {
namespace {

constexpr Index tile_rows = 512, tile_columns = 128;
constexpr double nanoseconds_worth_threads = 4e5; // Waking one that sleeps takes a while.

// Calls use(rows, columns, scratch) for tiles that cover the lower triangle. Both lists are
// runs of consecutive numbers.
void for_each_tile(const Matrix &matrix, int threads,
                   const std::function<void(Indices, Indices, Buffer<double> &)> &use) {
    const std::vector<Index> numbers = numbers_below(matrix.size);
    const Indices everything = numbers;
    const Index strips = divide_up(matrix.size, tile_columns);
    const double nanoseconds =
        static_cast<double>(matrix.size * matrix.size) * std::max(matrix.cost, 1.0);
    parallel_for(strips, nanoseconds > nanoseconds_worth_threads ? threads : 1, [&](Index task) {
        // From the last strip up, each task is the first to touch only its own rows' pages. With
        // few strips it matters more that threads end together, so the longest comes first.
        const Index left = (strips > 32 ? strips - 1 - task : task) * tile_columns;
        Buffer<double> scratch;
        for (Index top = left; top < matrix.size; top += tile_rows) {
            use(part_of(everything, top, tile_rows), part_of(everything, left, tile_columns),
                scratch);
        }
    });
}

} // namespace

void write_whole(const Matrix &matrix, View<double> out, int threads) {
    for_each_tile(matrix, threads, [&](Indices rows, Indices columns, Buffer<double> &) {
        const View<double> tile = out.from(rows[0], columns[0]);
        matrix.block(rows, columns, tile, threads);
        // A tile on the diagonal already holds both halves of its square.
        const Index width = std::ssize(columns), done = rows[0] == columns[0] ? width : 0;
        dispatch([&]<Isa isa> {
            transpose_block<isa>({tile[done], out.stride}, std::ssize(rows) - done, width,
                                 out.from(columns[0], rows[0] + done));
        });
    });
}

bool write_split(const Matrix &matrix, View<float> rounded, View<std::int32_t> rest, int threads) {
    std::atomic<bool> fits = true;
    for_each_tile(matrix, threads, [&](Indices rows, Indices columns, Buffer<double> &scratch) {
        constexpr Index band = 16; // Columns that are turned at a time, and stay in the cache.
        const Index height = std::ssize(rows), width = std::ssize(columns);
        const Index top = rows[0], left = columns[0], stride = height + band;
        double *tile = scratch.reserve(height * width + band * stride),
               *turned = tile + height * width;
        matrix.block(rows, columns, View<double>{tile, width}, threads);
        dispatch([&]<Isa isa> {
            if (!split_block<isa>({tile, width}, height, width, rounded.from(top, left),
                                  rest.from(top, left))) {
                fits = false;
            }
            for (Index first = 0; first < width; first += band) {
                const Index count = std::min(band, width - first);
                transpose_block<isa>({tile + first, width}, height, count, {turned, stride});
                split_block<isa>({turned, stride}, count, height, rounded.from(left + first, top),
                                 rest.from(left + first, top));
            }
        });
    });
    return fits;
}

} // namespace kernreg
