#include "nn/embed/embedding.h"

#include <algorithm>
#include <map>

namespace tandem {
namespace {

// The count of categories of each column of codes, by its first input.
std::map<Index, Index> coded_columns(const Coding& coding) {
  const std::vector<Index> table = coding.columns.to_vector<Index>();
  std::map<Index, Index> columns;
  for (std::size_t i = 0; i < table.size(); i += 2) {
    if (table[i + 1] > 0) columns[table[i]] = table[i + 1];
  }
  return columns;
}

std::vector<EmbedItem> embed_items(const EmbedLayer& layer, const std::map<Index, Index>& coded) {
  using Kind = EmbedItem::Kind;
  std::vector<EmbedItem> items;
  Index column = 0;
  for (const EmbedRun& run : layer.runs) {
    const auto add = [&](Kind kind, Index inputs, Index number) {
      items.push_back({kind, inputs, column, run.first_input + number,
                       run.first_output + number * layer.outputs_per_item(run.kind),
                       run.first_parameter + number * layer.parameters_per_input(run.kind)});
      column += kind == Kind::code ? 1 : inputs;
    };
    switch (run.kind) {
      case EmbedRun::Kind::plain: add(Kind::plain, run.inputs, 0); break;
      case EmbedRun::Kind::category:
        add(coded.contains(run.first_input) ? Kind::code : Kind::one_hot, run.inputs, 0);
        break;
      case EmbedRun::Kind::numbers:
        for (Index number = 0; number < run.inputs; ++number) add(Kind::number, 1, number);
    }
  }
  std::ranges::stable_sort(items, {}, &EmbedItem::kind);
  return items;
}

}  // namespace

bool can_look_up(const Layer& layer, const Coding& coding) {
  const auto* embed = layer.get_if<EmbedLayer>();
  return embed != nullptr && std::ranges::all_of(coded_columns(coding), [&](const auto& column) {
           const auto run = std::ranges::find(embed->runs, column.first, &EmbedRun::first_input);
           return run != embed->runs.end() && run->kind == EmbedRun::Kind::category && run->inputs == column.second;
         });
}

std::unique_ptr<Embedding> make_embedding(const Layer& layer, const std::optional<Coding>& coding, Dtype dtype,
                                          const Device& device) {
  if (const auto* units = layer.get_if<GaussianLayer>())
    return device.is_cpu() ? make_cpu_gaussians(*units, dtype) : make_gpu_gaussians(*units, dtype, device);
  const EmbedLayer& embed = *layer.get_if<EmbedLayer>();
  EmbedLayout layout{embed.waves, embed.mixes, embed.size,
                     embed_items(embed, coding ? coded_columns(*coding) : std::map<Index, Index>())};
  if (coding) {
    layout.offsets = coding->offsets;
    layout.unknowns = coding->unknowns;
  }
  return device.is_cpu() ? make_cpu_embedding(std::move(layout), dtype)
                         : make_gpu_embedding(std::move(layout), dtype, device);
}

}  // namespace tandem
