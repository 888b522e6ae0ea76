#include "tiles/sweep.hpp"

#include "base/threads.hpp"
#include "tiles/dense.hpp"
#include "tiles/interpreter.hpp"
#include "tiles/sparse.hpp"

namespace kernreg {
namespace {

using namespace simd;

// The tall side is taken in chunks that stay in the cache while all strips pass over them. Each
// chunk lays the strips out again, so it should not be short either.
Index chunk_size(const Program &program) {
    constexpr Index shortest = 512, longest = 4096, values = 1 << 15;
    return std::clamp(round_up(values / std::max<Index>(program.width, 1), group_size), shortest,
                      longest);
}

// Scattered rows come from memory while the strip before them is worked on. The processor itself
// fetches the rest of a long row. This is always inlined, because GCC drops the call of a function
// that only prefetches.
[[gnu::always_inline]] inline void prefetch(Side side) {
    constexpr Index line = cache_line / sizeof(double);
    const Index width = side.table.is_sparse() ? 0 : std::min(side.table.width, 3 * line);
    for (Index i = 0; width > 0 && i < side.size(); ++i) {
        const double *row = side.table.dense_row(side.rows[i]);
        for (Index k = 0; k < width; k += line) {
            __builtin_prefetch(row + k);
        }
        __builtin_prefetch(row + width - 1);
    }
}

// The values of a tile, and where it lies in the block.
template <class T> struct Tile {
    View<const T> values;
    Index top, left, height, width;
    bool is_mirrored;
};

template <class T, class Out> void deliver(const Tile<T> &tile, View<Out> block) {
    for (Index j = 0; j < tile.height; ++j) {
        const T *source = tile.values[j];
        Out *row = block[tile.top + j] + tile.left;
        Index i = 0;
        for (; i + lanes<Out> <= tile.width; i += lanes<Out>) {
            store(row + i, load_as<Out>(source + i));
        }
        for (; i < tile.width; ++i) {
            row[i] = static_cast<Out>(source[i]);
        }
    }
    if (tile.is_mirrored && tile.top + tile.height > tile.left + tile.width) {
        copy_transposed(tile.values, tile.height, tile.width, block.from(tile.left, tile.top));
    }
}

// One tile's terms are added in its own precision, and the tiles in double precision. Lanes past
// the tile's width hold other values of the tile's memory, and are dropped.
template <class T> void deliver(const Tile<T> &tile, WeightedSums out) {
    Vectors<T, strip_vectors> sums{};
    for (Index j = 0; j < tile.height; ++j) {
        const auto weight = static_cast<T>(out.weights[tile.top + j]);
        for (int i = 0; i < strip_vectors; ++i) {
            sums[i] += weight * load(tile.values[j] + i * lanes<T>);
        }
    }
    std::array<T, strip_size<T>> values;
    for (int i = 0; i < strip_vectors; ++i) {
        store(&values[i * lanes<T>], sums[i]);
    }
    for (Index i = 0; i < tile.width; ++i) {
        out.sums[tile.left + i] += values[i];
    }
    // Only a whole strip has rows below its own square.
    const Index below = std::max<Index>(tile.left + strip_size<T> - tile.top, 0);
    for (Index j = below; tile.is_mirrored && j < tile.height; ++j) {
        Vector<T> terms{};
        for (int i = 0; i < strip_vectors; ++i) {
            terms += load_as<T>(out.weights + tile.left + i * lanes<T>) *
                     load(tile.values[j] + i * lanes<T>);
        }
        out.sums[tile.top + j] += sum(terms);
    }
}

template <class T, class Sums>
void sweep_with(const Program &program, Side tall, Side wide, Destination out, bool mirrored) {
    Sums sums(program, std::holds_alternative<WeightedSums>(out));
    const Interpreter<T> interpreter(program);
    const Step &last = program.steps.back();
    const bool is_gaussian = program.is_gaussian();
    T *result = interpreter.tile_of(last);

    const auto compute = [&](Side group, Index in_chunk, Side strip) {
        if (is_gaussian) {
            sums.fill_gaussian(-last.operands[0].factor, in_chunk, group.size(), result);
            return;
        }
        for (const Step &step : program.steps) {
            if (is_sum_over_features(step.operation)) {
                sums.fill(step, in_chunk, group.size(), interpreter.tile_of(step));
            } else {
                interpreter.run(step, group, strip, sums.stride());
            }
        }
    };

    for (Index top = 0; top < tall.size(); top += chunk_size(program)) {
        const Side chunk = tall.part(top, chunk_size(program));
        prefetch(wide.part(0, strip_size<T>));
        sums.load_chunk(chunk);
        const Index right = mirrored ? std::min(wide.size(), top + chunk.size()) : wide.size();
        for (Index left = 0; left < right; left += strip_size<T>) {
            if (chunk.size() >= group_size) {
                checkpoint();
            }
            const Side strip = wide.part(left, strip_size<T>);
            sums.load_strip(strip);
            prefetch(wide.part(left + strip.size(), strip_size<T>));
            const Index start = mirrored ? std::max<Index>(left - top, 0) : 0;
            for (Index first = start; first < chunk.size(); first += group_size) {
                const Side group = chunk.part(first, group_size);
                compute(group, first, strip);
                const Tile<T> tile{{result, sums.stride()},
                                   top + first,
                                   left,
                                   group.size(),
                                   strip.size(),
                                   mirrored};
                std::visit([&](auto destination) { deliver(tile, destination); }, out);
            }
        }
    }
}

template <class T>
void sweep_in(const Program &program, Side tall, Side wide, Destination out, bool mirrored) {
    const auto run = program.is_sparse ? sweep_with<T, SparseSums<T>> : sweep_with<T, DenseSums<T>>;
    run(program, tall, wide, out, mirrored);
}

} // namespace

template <Isa isa>
void sweep(const Program &program, Side tall, Side wide, Destination out, bool mirrored) {
    (program.is_single ? sweep_in<float> : sweep_in<double>)(program, tall, wide, out, mirrored);
}

template void sweep<simd::target>(const Program &, Side, Side, Destination, bool);

} // namespace kernreg
