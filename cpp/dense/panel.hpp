// The two products of a panel of rows with a few vectors. Every dense sweep and every
// orthogonalisation is made of these. Vectors are padded with zeros to whole cache lines; rows
// need not be.
#pragma once

#include "dense/lookahead.hpp"
#include "simd/vec.hpp"

namespace specinit {

// The type in which rows of Stored are multiplied.
template <class Stored>
using Arithmetic = std::conditional_t<std::is_same_v<Stored, double>, double, float>;

// products[i * width + c] = rows[i] . vectors[c]
template <class Stored>
void dot_panel(const Stored* const* rows, int count, Index length,
               const Arithmetic<Stored>* const* vectors, int width, double* products,
               Lookahead<Stored>& lookahead);

// vectors[c] += sum_i factors[i * width + c] rows[i]
template <class Stored>
void add_panel(const Stored* const* rows, int count, Index length,
               const Arithmetic<Stored>* factors, int width, Arithmetic<Stored>* const* vectors,
               Lookahead<Stored>& lookahead);

}  // namespace specinit
