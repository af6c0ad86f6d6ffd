// Encog's data: "ENCOG-00", the counts of inputs and targets, and then rows of those with a significance. All are doubles.

#include <cmath>

#include "core/fail.h"
#include "io/formats.h"
#include "io/storage/array_storage.h"

namespace tandem {
namespace {

constexpr Index cell_bytes = 8;
constexpr Index header_cells = 3;

double cell(const Bytes& bytes, Index at) { return number_at(&bytes.view[at * cell_bytes], {'f', cell_bytes}); }

Index count_at(const Bytes& bytes, Index at, double least) {
  const double count = cell(bytes, at);
  if (!(count >= least && count <= max_columns) || count != std::floor(count)) {
    fail<DataError>("{} is damaged: its header claims {} columns", bytes.source, count);
  }
  return static_cast<Index>(count);
}

bool ends_rows_with_weights(const Bytes& data, Index width) {
  for (Index at = width - 1; at < std::ssize(data.view) / cell_bytes; at += width) {
    if (!(cell(data, at) > 0)) return false;
  }
  return true;
}

}  // namespace

NamedArrays open_egb(const Bytes& bytes, bool is_of_2010) {
  require_header(bytes, header_cells * cell_bytes);
  const Index inputs = count_at(bytes, 1, 1);
  const Index targets = count_at(bytes, 2, 0);
  Bytes data = bytes;
  data.view.remove_prefix(header_cells * cell_bytes);

  // The files of 2010 have no significance, and only their size shows it.
  const auto fits = [&](Index width) { return std::ssize(data.view) % (width * cell_bytes) == 0; };
  const Index plain = inputs + targets;
  const bool is_ambiguous = !is_of_2010 && fits(plain) && fits(plain + 1) && !data.view.empty();
  const bool has_weights = is_ambiguous ? ends_rows_with_weights(data, plain + 1) : !is_of_2010 && !fits(plain);
  const Index width = plain + (has_weights ? 1 : 0);
  if (!fits(width)) fail<DataError>("{} is cut short: it ends within a row of {} values", bytes.source, width);

  NamedArrays arrays{bytes.source, {"inputs"}};
  if (targets > 0) arrays.names.emplace_back("targets");
  if (has_weights) arrays.names.emplace_back("significance");
  arrays.read = [=](const std::string& name) {
    const Index first = name == "inputs" ? 0 : name == "targets" ? inputs : plain;
    const Index last = name == "inputs" ? inputs : name == "targets" ? plain : width;
    ArrayLayout layout{std::ssize(data.view) / (width * cell_bytes), width * cell_bytes};
    for (Index col = first; col < last; ++col) layout.columns.push_back({{'f', cell_bytes}, col * cell_bytes});
    std::unique_ptr<TableStorage> storage = store_array(data, std::move(layout));
    storage->format = fmt::format("Encog's data{}, {}", has_weights ? "" : " of 2010", name);
    if (is_ambiguous && has_weights) {
      storage->notes.emplace_back("its rows are taken to end in a significance; if they do not, add :2010 to the name");
    } else if (is_ambiguous) {
      storage->notes.emplace_back("its rows are taken to end in no significance, since some would not be positive");
    }
    return storage;
  };
  return arrays;
}

}  // namespace tandem
