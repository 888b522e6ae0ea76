// Loops over chosen rows of a stored matrix.
#include "base/simd.hpp"
