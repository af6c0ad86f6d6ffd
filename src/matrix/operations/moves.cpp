// Operations that move values without arithmetic.

#include "core/random.h"
#include "device/profiled.h"
#include "matrix/backend.h"
#include "matrix/matrix.h"
#include "tandem/matrix/internal/operations.h"

namespace tandem {
namespace {

void move(const char* name, Move kind, const Matrix& a, const Matrix& indices, Index count, const Matrix& out) {
  if (out.empty()) return;
  const Profiled profiled(name, out.dtype(), out.device(), 2 * out.bytes());
  matrix_backend(out).move(kind, apart_from(a, out), apart_from(indices, out), count, out);
}

// The indices as int64 on `device`. Throws ShapeError unless each is in [0, count).
Matrix checked_indices(const Matrix& indices, Index count, const Device& device, std::string_view what) {
  const Matrix on_host = indices.to(Device()).to(Dtype::int64);
  for (const Index index : on_host.values<Index>()) {
    if (index < 0 || index >= count) fail<ShapeError>("{} {} is outside 0:{}", what, index, count);
  }
  return on_host.to(device);
}

}  // namespace

Matrix transpose(const Matrix& a) {
  Matrix out = a.create(a.cols(), a.rows());
  move("transpose", Move::transpose, a, {}, 0, out);
  return out;
}

Matrix one_hot(const Matrix& labels, Index count) {
  require_like(labels, labels.rows(), 1, labels, "one_hot: the labels");
  Matrix out = labels.create(labels.rows(), count);
  move("one_hot", Move::one_hot, {}, checked_indices(labels, count, labels.device(), "one_hot: the label"), 0, out);
  return out;
}

void stack_frames(const Matrix& a, Index context, const Matrix& out) {
  if (context < 0) fail<OptionError>("stack_frames: the context must not be negative, but is {}", context);
  if (!a.empty() && context > out.cols()) {
    fail<ShapeError>("stack_frames: a context of {} does not fit an output of {} columns", context, out.cols());
  }
  require_like(out, a.rows(), a.cols() * context * 2 + a.cols(), a, "stack_frames: the output");
  move("stack_frames", Move::stack_frames, a, {}, context, out);
}

void interleave_frames(const Matrix& a, Index frames, const Matrix& out) {
  if (frames < 1 || a.cols() % frames != 0) {
    fail<ShapeError>("interleave_frames: {} columns do not divide into {} frames", a.cols(), frames);
  }
  require_like(out, a.rows(), a.cols(), a, "interleave_frames: the output");
  move("interleave_frames", Move::interleave_frames, a, {}, frames, out);
}

void gather_rows(const Matrix& a, const Matrix& indices, const Matrix& out, Index first) {
  if (is_real(indices.dtype())) {
    fail<DtypeError>("gather_rows: the indices must be integers, not {}", to_string(indices.dtype()));
  }
  if (first < 0 || first > indices.size() - out.rows()) {
    fail<ShapeError>("gather_rows: needs {} indices from place {}, but there are {}", out.rows(), first,
                     indices.size());
  }
  const Matrix gathered = out.device() == a.device() ? out : Matrix(out.rows(), out.cols(), out.dtype(), a.device());
  require_like(gathered, out.rows(), a.cols(), a, "gather_rows: the output");
  const Matrix rows =
      checked_indices(window(indices, first, out.rows(), 1), a.rows(), a.device(), "gather_rows: the row");
  move("gather_rows", Move::gather_rows, a, rows, a.rows(), gathered);
  if (out.device() != a.device()) out.copy_from(gathered);
}

Matrix rows_at(const Matrix& a, const Matrix& indices) {
  Matrix out = a.create(indices.size());
  move("gather_rows", Move::gather_rows, a, indices.to(a.device()), a.rows(), out);
  return out;
}

Matrix random_permutation(Index count, std::uint64_t seed, const Device& device) {
  const Matrix order(1, count, Dtype::int64);
  std::ranges::copy(Random(seed).permutation(count), order.values<Index>().begin());
  return order.to(device);
}

}  // namespace tandem
