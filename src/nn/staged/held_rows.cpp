#include "nn/staged/held_rows.h"

#include <atomic>

#include "core/dispatch.h"
#include "core/progress.h"
#include "core/threads.h"
#include "device/device.h"
#include "matrix/matrix.h"
#include "nn/coded/backend.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Puts the values on the device if they leave half of its free memory for work space. Their place changes no result.
Matrix placed(const Matrix& values, const Device& device) {
  if (values.device() == device) return values;
  const bool fits = values.bytes() <= std::min(available_memory(device) / 2, device.largest_allocation());
  if (!fits && !device.is_cpu()) return on_host(values);
  const Matrix there(values.rows(), values.cols(), values.dtype(), device, "the training data");
  there.copy_from(values);
  return there;
}

// Returns false if a value is not a byte.
bool store_as_bytes(const Matrix& block, const Matrix& words) {
  std::atomic<bool> are_bytes = true;
  with_real_type(block.dtype(), [&]<class T>() {
    parallel_blocks(block.rows(), rows_per_task(block.cols()), [&](Index begin, Index end) {
      const Index cols = block.cols();
      int faults = 0;
      for (Index row = begin; row < end; ++row) {
        const T* from = host_data<T>(block) + row * cols;
        auto* to = host_data<std::uint8_t>(words) + row * words.cols() * 4;
        for (Index col = 0; col < cols; ++col) {
          to[col] = static_cast<std::uint8_t>(from[col] >= 0 && from[col] <= 255 ? from[col] : 0);
          faults |= to[col] != from[col];
        }
        std::fill(to + cols, to + words.cols() * 4, 0);  // Equal rows must be equal words.
      }
      if (faults != 0) are_bytes = false;
    });
  });
  return are_bytes;
}

// Fills `all` by calling store(block, its rows of `all`). Returns an empty matrix as soon as a call returns false.
template <class Store>
Matrix read_in_blocks(const RowSource& source, const Matrix& all, const ProgressCallback& progress,
                      const Store& store) {
  const Index block = ceil_div(Index{1} << 22, source.cols());
  for (Index begin = 0; begin < source.rows(); begin += block) {
    const Index end = std::min(source.rows(), begin + block);
    if (!store(on_host(source.read(begin, end)), all.slice(begin, end))) return {};
    notify_progress(progress, "reading", end, source.rows());
  }
  return all;
}

Matrix read_compactly(const RowSource& source, const Matrix& like, const ProgressCallback& progress) {
  const Device host = like.device().is_cpu() ? like.device() : Device();
  const auto allocate = [&](Index cols, Dtype dtype) {
    return Matrix(source.rows(), cols, dtype, host, "the training data");
  };
  Matrix bytes = read_in_blocks(source, allocate(ceil_div(source.cols(), 4), Dtype::int32), progress, store_as_bytes);
  if (!bytes.empty()) return bytes;
  return read_in_blocks(source, allocate(source.cols(), like.dtype()), progress,
                        [](const Matrix& block, const Matrix& place) {
                          place.copy_from(block.to(place.dtype()));
                          return true;
                        });
}

Matrix scaling_of(const InputOptions& options, Index inputs, const Matrix& like) {
  if (options.offsets.empty() && options.divisors.empty()) return {};
  if (std::ssize(options.offsets) != inputs || std::ssize(options.divisors) != inputs) {
    fail<ShapeError>("there must be an offset and a divisor for each of the {} inputs", inputs);
  }
  Matrix scaling = like.create(2, inputs);
  scaling.generate([&](Index row, Index col) { return row == 0 ? options.offsets[col] : 1 / options.divisors[col]; });
  return scaling;
}

void require_shift(Index shift, const ImageShape& shape) {
  if (shift < 0 || shift >= std::max(shape.height, shape.width))
    fail<OptionError>("images of {} cannot be shifted by {}", to_string(shape), shift);
}

}  // namespace

HeldRows::HeldRows(const Matrix& values, const Device& device)
    : device_(device), load_{.values = placed(values, device_)} {}

HeldRows::HeldRows(const Matrix& values, std::optional<Coding> coding, Device device)
    : device_(std::move(device)), load_{.values = values}, coding_(std::move(coding)) {}

HeldRows::HeldRows(const RowSource& values, const ImageShape& shape, const Matrix& like, const InputOptions& options)
    : device_(like.device()),
      load_{.scaling = scaling_of(options, shape.size(), like), .shape = shape, .augmentation = options.augmentation} {
  require_shift(options.augmentation.shift, shape);
  require_real(values.dtype(), "the inputs");
  load_.values = placed(read_compactly(values, like, options.progress), device_);
}

HeldRows HeldRows::with(const Augmentation& augmentation) const {
  require_shift(augmentation.shift, load_.shape);
  HeldRows rows = *this;
  rows.load_.augmentation = augmentation;
  return rows;
}

void HeldRows::load(const Matrix& list, Index begin, Index end, const Matrix& out) const {
  if (coding_) return coded_backend(device_).expand(*coding_, values(), list, begin, end - begin, out);
  RowLoad load = load_;
  load.list = list;
  load.first = begin;
  load.rows = end - begin;
  if (list.empty()) load.augmentation = {};
  if (is_streamed()) {
    load.values = Matrix(end - begin, values().cols(), values().dtype(), device_, "a chunk of the training data");
    load.is_gathered = true;
    list.empty() ? load.values.copy_from(values(), {begin, end}) : gather_rows(values(), list, load.values, begin);
  }
  stage_backend(device_).load(load, out);
}

}  // namespace tandem
