// The start of a pack's step: draws each tile's rows, takes them through the layers, and applies the loss.

#define OUTPUT_SPACE TD_GLOBAL
#include "device/dialect/quick.cl"
#include "nn/layers/activation_and_loss.cl"
#include "nn/pack/gpu/tile.cl"
#include "nn/pack/rules.cl"

// Replaces a layer's sums by its values. Work: all work-items, however few the layer's blocks. Each loads its next quad
// before it works on this one.
TD_FUNCTION void activate_tile(int activation, PackLayer layer, TD_GLOBAL const real* weights, TD_GLOBAL real* values,
                               TD_GLOBAL real* slopes, real dropout, u32 key) {
  const u32 pitch = PACK_PITCH(layer.units), end = PACK_TILE * pitch;
  const real gain = 1 / (1 - dropout);
  Quad next = *(TD_GLOBAL const Quad*)(values + 4 * local_id());
  for (u32 at = 4 * local_id(); at < end; at += 4 * TD_GROUP_SIZE) {
    const int unit = at % pitch;
    const Quad biases = *(TD_GLOBAL const Quad*)(weights + layer.biases + unit);
    Quad value = next, slope;
    if (at + 4 * TD_GROUP_SIZE < end) next = *(TD_GLOBAL const Quad*)(values + at + 4 * TD_GROUP_SIZE);
    TD_UNROLL
    for (int i = 0; i < 4; ++i) {
      const bool counts = unit + i < layer.units && (real)dropout_draw(key + at + i) >= dropout * (1 << 24);
      const real z = value.at[i] + biases.at[i], gate = quick_sigmoid(gate_input(activation, z));
      const real y = is_gated(activation) ? z * gate : activate(activation, z);
      const real by_sum =
          is_gated(activation) ? gated_slope(activation, z, gate) : activation_backward(activation, 1, y);
      value.at[i] = counts ? gain * y : 0;
      slope.at[i] = counts ? gain * by_sum : 0;
    }
    *(TD_GLOBAL Quad*)(values + at) = value;
    *(TD_GLOBAL Quad*)(slopes + at) = slope;
  }
}

TD_FUNCTION void forward(PackLayer layer, TD_GLOBAL const real* weights, Lines in, TD_GLOBAL real* values,
                         TD_GLOBAL real* slopes, real dropout, u32 key) {
  const int pitch = PACK_PITCH(layer.units);
  for (int number = team_of(); number < blocks_in(PACK_TILE, pitch); number += TEAMS) {
    Block block;
    multiply_block(&block, number, pitch, in, false, lines_of(weights + layer.weights, layer.inputs, pitch), true,
                   layer.inputs);
    store_block(&block, values, PACK_TILE, pitch, false);
  }
  group_sync();
  // With a constant activation, a work-item's values overlap in the pipeline.
  if (layer.activation == GELU) {
    activate_tile(GELU, layer, weights, values, slopes, dropout, key);
  } else if (layer.activation == RELU) {
    activate_tile(RELU, layer, weights, values, slopes, dropout, key);
  } else {
    activate_tile(layer.activation, layer, weights, values, slopes, dropout, key);
  }
  group_sync();
}

// Work: a group for each of `tiles` tiles of each chosen member. With a `step` of -1, it writes the outputs of the
// held-out rows from `first_row` on instead, of which each member has room for `batch_rows`.
TD_KERNEL(RESIDENT(TD_GROUP_SIZE, 1))
void pass_forward(TD_GLOBAL const PackSizes* all_sizes, TD_GLOBAL const PackSource* sources,
                  TD_GLOBAL const PackLayer* layers, TD_GLOBAL const Chosen* chosen, TD_GLOBAL const Settings* settings,
                  TD_GLOBAL const real* all_weights, TD_GLOBAL const real* inputs, TD_GLOBAL const real* targets,
                  TD_GLOBAL const int* order, i64 places, int loss_kind, int is_weighted, real delta, i64 step,
                  int first_row, int batch_rows, int tiles, TD_GLOBAL real* work_space, i64 tile_values,
                  TD_GLOBAL int* batches, TD_GLOBAL real* row_losses, TD_GLOBAL real* outputs) {
  TD_SHARED int rows[PACK_TILE];
  const PackSizes sizes = *all_sizes;
  const int who = (int)group_id() / tiles, tile = (int)group_id() % tiles, me = local_id();
  const Chosen member = chosen[who];
  const int batch_row = first_row + tile * PACK_TILE + me;
  const bool exists = me < PACK_TILE && batch_row < (step < 0 ? smaller(batch_rows, member.held_rows) : batch_rows);
  if (me < PACK_TILE) {
    const i64 place = step < 0 ? member.held_begin + batch_row
                               : drawn_place(member.seed, step * batch_rows + batch_row, places - member.held_rows,
                                             member.held_begin, member.held_rows);
    rows[me] = order[exists ? place : 0];
  }
  await_earlier_kernels();  // No kernel writes what draws the rows.
  if (me < PACK_TILE) batches[group_id() * PACK_TILE + me] = rows[me];
  group_sync();

  const Tile own = tile_of(sizes, sources, member, all_weights, work_space, tile_values);
  const Features features = own.features;
  TD_GLOBAL real *values = own.values, *deltas = own.deltas;
  embed(&features, inputs, rows);
  group_sync();

  Lines in = lines_of(features.scaled, PACK_TILE, features.pitch);
  for (int i = 0; i < sizes.layers; ++i) {
    PackLayer layer = layers[i];
    if (i == 0) layer.inputs = features.count;
    if (i + 1 < sizes.layers && member.activation >= 0) layer.activation = (int)member.activation;
    const int at = PACK_TILE * layer.units_before, pitch = PACK_PITCH(layer.units);
    forward(layer, features.weights, in, values + at, deltas + at,
            step < 0 || i + 1 == sizes.layers ? 0 : settings[who].dropout,
            dropout_key(member.seed, step, i) + tile * PACK_TILE * pitch);
    in = lines_of(values + at, PACK_TILE, pitch);
  }

  if (me < PACK_TILE) {
    const int at = PACK_TILE * layers[sizes.layers - 1].units_before + me * in.pitch;
    if (exists && step >= 0) {
      const LossRule rule = {loss_kind, is_weighted, delta};
      const real scale = 1 / (real)batch_rows;
      row_losses[member.number * batch_rows + batch_row] +=
          scale * row_loss(rule, LINEAR, values + at, targets + (i64)rows[me] * (sizes.outputs + is_weighted),
                           sizes.outputs, scale);
    }
    for (int i = 0; i < sizes.outputs; ++i) {
      if (exists && step < 0) outputs[((i64)who * batch_rows + batch_row) * sizes.outputs + i] = values[at + i];
      deltas[at + i] = exists ? deltas[at + i] * values[at + i] : 0;
    }
  }
}
