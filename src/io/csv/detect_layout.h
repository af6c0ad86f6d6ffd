#pragma once

#include "io/csv/layout.h"
#include "tandem/core/error.h"

namespace tandem {

// The first line may as well be a header as data.
class DoubtfulHeader : public DataError {
 public:
  using DataError::DataError;
};

// Works out whatever the options leave open. Throws if the text holds no table.
CsvLayout detect_layout(const Bytes& bytes, const TextOptions& options);

}  // namespace tandem
