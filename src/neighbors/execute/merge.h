#pragma once

#include <utility>

#include "tandem/core/types.h"

namespace tandem {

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
