#include "model/preprocess/preprocessor.h"

#include "tandem/io/internal/choose.h"

namespace tandem {

Examples Preprocessor::match(const Examples& examples, const Cluster& cluster) const {
  check_examples(Features(examples.features), examples.targets, cluster);
  // A lone target column matches whatever its name.
  const bool is_lone = examples.targets.cols() == 1 && targets.positions.size() == 1;
  return {match_columns(examples.features, features),
          is_lone ? examples.targets : match_columns(examples.targets, targets)};
}

}  // namespace tandem
