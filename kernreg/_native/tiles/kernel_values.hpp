// Blocks and products of a program's kernel values, on several threads. No result depends on how
// many there are.
#pragma once

#include <span>

#include "tiles/program.hpp"
#include "tiles/table.hpp"

namespace kernreg {

// Throws unless the table has the form that the program was written for.
void require_fit(const Program &program, const Table &table);

// out[i][j] = k(rows[i], columns[j]), for T of float or double.
template <class T>
void kernel_block(const Program &program, Side rows, Side columns, View<T> out, int threads);

// out[i] = sum over j of k(rows[i], columns[j]) weights[j]
void kernel_product(const Program &program, Side rows, Side columns,
                    std::span<const double> weights, std::span<double> out, int threads);

} // namespace kernreg
