#pragma once

#include <string_view>

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"

namespace TANDEM_PUBLIC tandem {

enum class Task { regress, classify };

std::string_view to_string(Task task);
Task parse_task(std::string_view name);

// What to do about missing values. `fill` puts in a feature's mean, or its median under Scale::robust, and drops a row that lacks its target.
enum class Missing { refuse, drop, fill };

std::string_view to_string(Missing missing);
Missing parse_missing(std::string_view name);

// Rows with their known answers: one column of labels, several columns of 0 and 1 for labels that do not exclude each other, or any number of columns of numbers.
struct Examples {
  Table features;
  Table targets;
};

// The examples without the rows that `missing` drops. Throws DataError if no rank has a row left.
Examples without_missing(const Examples& examples, Missing missing, const Cluster& cluster = {});

}  // namespace TANDEM_PUBLIC tandem
