// The end of a pack's step: `gather_tables` sums the gradient of the categories' embeddings, and `update` sums the
// tiles' gradients and applies AdamW.
//
// Layout: as in tile.cl.

#include "nn/pack/gpu/chosen.cl"
#include "nn/pack/rules.cl"
#include "nn/pack/structs.cl"

// Work: a work-item for each chosen member, category, row of the batch and entry of an embedding. The first row with a
// code sums over all the rows with that code, in their order.
TD_KERNEL(TD_GROUP_SIZE)
void gather_tables(i64 count, TD_GLOBAL const PackSizes* all_sizes, TD_GLOBAL const PackSource* sources,
                   TD_GLOBAL const Chosen* chosen, TD_GLOBAL const real* all_weights, TD_GLOBAL const real* inputs,
                   int batch_rows, int tiles, TD_GLOBAL const real* work_space, i64 tile_values,
                   TD_GLOBAL const int* batches, TD_GLOBAL real* table_gradients) {
  await_earlier_kernels();
  if (global_id() >= count) return;
  const PackSizes sizes = *all_sizes;
  const int size = sizes.embedding_size, pitch = PACK_PITCH(sizes.features), entry = global_id() % size;
  const int own_row = global_id() / size % batch_rows, category = global_id() / size / batch_rows % sizes.categories;
  const i64 who = global_id() / size / batch_rows / sizes.categories, member = chosen[who].number;
  const PackSource source = sources[sizes.own + category];
  const int feature = sizes.own + category * size + entry;
  TD_GLOBAL const int* rows = batches + who * tiles * PACK_TILE;
  TD_GLOBAL const real* slopes = work_space + who * tiles * tile_values + 2 * PACK_TILE * pitch + feature;
  const real code = inputs[(i64)rows[own_row] * sizes.columns + source.column];
  real sum = 0;
  bool is_first = code >= 0;
#pragma unroll 8
  for (int row = 0; row < batch_rows; ++row) {
    if (inputs[(i64)rows[row] * sizes.columns + source.column] != code) continue;
    is_first = is_first && row >= own_row;
    if (is_first) sum += slopes[row / PACK_TILE * tile_values + row % PACK_TILE * pitch];
  }
  if (!is_first) return;
  table_gradients[member * (sizes.parameters - sizes.tables) + source.parameter - sizes.tables + (int)code * size +
                  entry] = sum * all_weights[member * sizes.parameters + sizes.scales + feature];
}

// Work: `groups` groups for each chosen member, with a work-item for each parameter.
TD_KERNEL(TD_GROUP_SIZE)
void update(int groups, TD_GLOBAL const PackSizes* all_sizes, TD_GLOBAL const Chosen* chosen,
            TD_GLOBAL const Settings* settings, TD_GLOBAL real* weights, TD_GLOBAL real* means, TD_GLOBAL real* squares,
            TD_GLOBAL const real* gradients, int tiles, TD_GLOBAL real* table_gradients, real rate_factor,
            real correction, real beta1, real beta2, real l2, real scale_rate, real wave_rate) {
  await_earlier_kernels();
  admit_next_kernel();
  const PackSizes sizes = *all_sizes;
  const int who = (u32)group_id() / groups, i = (u32)group_id() % groups * TD_GROUP_SIZE + local_id();
  const i64 member = chosen[who].number, at = member * sizes.parameters + i;
  if (i >= sizes.parameters) return;
  real gradient = 0;
  if (i < sizes.tables) {
#pragma unroll 4
    for (int tile = 0; tile < tiles; ++tile) gradient += gradients[(member * tiles + tile) * sizes.tables + i];
  } else {
    TD_GLOBAL real* entry = table_gradients + member * (sizes.parameters - sizes.tables) + i - sizes.tables;
    gradient = *entry;
    *entry = 0;
  }
  const bool is_scale = i >= sizes.scales && i < sizes.first_wave, is_wave = i >= sizes.first_wave && i < sizes.tables;
  const real rate = settings[who].rate * rate_factor * (is_scale ? scale_rate : is_wave ? wave_rate : 1);
  const real decay = i < sizes.biases || i >= sizes.tables ? settings[who].decay : 0;
  if (!is_scale && !is_wave) gradient += l2 * weights[at];
  adamw(weights + at, means + at, squares + at, gradient, rate * correction, 1 - rate * decay, beta1, beta2);
}
