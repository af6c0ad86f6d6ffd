#pragma once

// Sorts queries into buffers, one for each box of a TopTree, and merges the answers. The boxes are a buffer tree's
// chunks, or the ranks' regions.

#include "device/runtime/runtime.h"
#include "neighbors/execute/executor.h"

namespace tandem {

struct QueryBuffers {
  std::vector<QueryNumbers> waiting;  // For each chunk, the numbers of its queries, rising.
  Matrix numbers;                     // The storage of `waiting`.
  Matrix masks;                       // [query][chunk / 32]: a bit for each chunk that the query waits for.
};

// Each query goes to every chunk that may hold a row before its entry of `worst`, except the chunks in the masks
// `visited`, which may be empty. If `worst` is empty, each goes only to its home: the chunk with the nearest box.
QueryBuffers buffer_by_reach(const IndexState& index, const Matrix& queries, const Neighbors& worst,
                             const Matrix& visited);
inline QueryBuffers buffer_by_home(const IndexState& index, const Matrix& queries) {
  return buffer_by_reach(index, queries, {}, {});
}
// The limits of a request's queries [begin, end), as a `worst` for buffer_by_reach().
Neighbors reach_of(const SearchRequest& request, Index begin, Index end);

// A buffer tree's chunk on the device.
struct Chunk {
  Tree tree;
  Matrix values;  // The question's, from PointValues::in_tree().
};

// Brings a buffer tree's chunks to its device. Two slots alternate, so one tree is copied while the other is searched.
class ChunkWindow {
 public:
  explicit ChunkWindow(const SearchRequest& request);
  // Calls visit(chunk, numbers) for each batch of up to `size` queries. A chunk that no query waits for is not copied.
  void for_each_batch(const QueryBuffers& buffers, Index size,
                      const std::function<void(const Chunk&, QueryNumbers)>& visit);

 private:
  struct Slot {
    std::vector<Matrix> arrays;
    Matrix values;
    Event last_used;
  };

  Chunk open(const Tree& tree);

  const IndexState& index_;
  const Question& question_;
  std::array<Slot, 2> slots_;
};

// out[i] = values[numbers[i]], on the CPU.
void gather_numbered(const Matrix& values, std::span<const std::int32_t> numbers, const Matrix& out);

inline Matrix numbered_rows(const Matrix& values, std::span<const std::int32_t> numbers) {
  Matrix some = values.create(std::ssize(numbers));
  gather_numbered(values, numbers, some);
  return some;
}

// Reduces row numbers[i] of `all` with row i of `fresh`, on the CPU. No number may occur twice.
void reduce_numbered(const Question& question, const Matrix& fresh, std::span<const std::int32_t> numbers,
                     const Matrix& all);

// Merges one query's k best from a chunk or a rank into its k best so far, in place and from the back.
template <class T>
void merge_best(const Index* new_rows, const T* new_keys, Index* rows, T* keys, Index k) {
  Index old = 0;
  Index fresh = 0;
  const auto is_new_first = [&](Index i, Index j) {
    return std::pair(new_keys[i], new_rows[i]) < std::pair(keys[j], rows[j]);
  };
  while (old + fresh < k && new_rows[fresh] >= 0) ++(is_new_first(fresh, old) ? fresh : old);
  old = k - fresh;
  for (Index place = k - 1; fresh > 0; --place) {
    const bool is_old = old > 0 && is_new_first(fresh - 1, old - 1);
    const Index from = is_old ? --old : --fresh;
    keys[place] = is_old ? keys[from] : new_keys[from];
    rows[place] = is_old ? rows[from] : new_rows[from];
  }
}

}  // namespace tandem
