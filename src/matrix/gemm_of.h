#pragma once

#include "device/runtime/gemm.h"
#include "tandem/matrix/matrix.h"
#include "tandem/matrix/product_options.h"

namespace tandem {

// The product of whole matrices as a Gemm, with pointers from `address_of(matrix)`.
template <class Product, class AddressOf>
Product gemm_of(const Matrix& a, const Matrix& b, const Matrix& out, const ProductOptions& options,
                AddressOf address_of) {
  return {.rows = out.rows(),
          .cols = out.cols(),
          .depth = options.transpose_a ? a.rows() : a.cols(),
          .a = address_of(a),
          .a_stride = a.cols(),
          .transpose_a = options.transpose_a,
          .b = address_of(b),
          .b_stride = b.cols(),
          .transpose_b = options.transpose_b,
          .c = address_of(out),
          .c_stride = out.cols(),
          .alpha = options.alpha,
          .beta = options.beta};
}

template <class Product>
double multiply_adds(const Product& product) {
  return static_cast<double>(product.rows) * static_cast<double>(product.cols) * static_cast<double>(product.depth);
}

}  // namespace tandem
