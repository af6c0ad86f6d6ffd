// Choosing among the arrays of a file that has several.

#include "core/fail.h"
#include "io/bytes/text.h"
#include "io/formats.h"

namespace tandem {
namespace {

bool has(const NamedArrays& arrays, const std::string& name) { return std::ranges::count(arrays.names, name) > 0; }

std::optional<std::string> first_of(const NamedArrays& arrays, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (has(arrays, name)) return name;
  }
  return std::nullopt;
}

std::optional<std::string> labels_in(const NamedArrays& arrays) {
  return first_of(arrays, {"y", "Y", "targets", "labels"});
}
std::optional<std::string> features_in(const NamedArrays& arrays) {
  return first_of(arrays, {"Z", "X", "x", "inputs"});
}

std::string default_name(const NamedArrays& arrays, bool is_labels) {
  if (const std::optional<std::string> name = is_labels ? labels_in(arrays) : features_in(arrays)) return *name;
  if (arrays.names.empty()) fail<DataError>("{} holds no array of numbers", arrays.source);
  if (arrays.names.size() > 1) {
    fail<DataError>("{0} holds {1}; choose one, as in {0}:NAME", arrays.source, list_in_quotes(arrays.names));
  }
  return arrays.names[0];
}

}  // namespace

std::unique_ptr<TableStorage> choose_array(const NamedArrays& arrays, const ReadRequest& request) {
  const std::string name = request.variable.empty() ? default_name(arrays, request.is_labels) : request.variable;
  if (!has(arrays, name)) {
    fail<DataError>("{} has no array of numbers called {}; it has {}", arrays.source, in_quotes(name),
                    arrays.names.empty() ? "none" : list_in_quotes(arrays.names));
  }
  std::unique_ptr<TableStorage> storage = arrays.read(name);
  if (const std::optional<std::string> labels = labels_in(arrays); labels && labels != name) {
    storage->read_labels = [read = arrays.read, labels] { return read(*labels); };
  }
  if (name == "inputs" && has(arrays, "significance")) {
    storage->read_weights = [read = arrays.read] { return read("significance"); };
  }
  if (request.variable.empty()) storage->variables = arrays.names;
  return storage;
}

}  // namespace tandem
