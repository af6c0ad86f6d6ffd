// The features of a tile of rows and their gradient, for step.cl. Arrays are [row][PACK_PITCH(features)].

#include "nn/pack/structs.cl"

#define TWO_PI ((real)6.283185307179586)

typedef struct {
  PackSizes sizes;
  TD_GLOBAL const PackSource* sources;
  TD_GLOBAL const real* weights;
  int count, pitch;
  TD_GLOBAL real *unscaled, *scaled;
} Features;

TD_FUNCTION int numbers_of(const Features* f) { return f->count > f->sizes.first_mix ? f->sizes.numbers : 0; }

TD_FUNCTION void set_feature(const Features* f, int row, int feature, real value) {
  f->unscaled[row * f->pitch + feature] = value;
  f->scaled[row * f->pitch + feature] = value * f->weights[f->sizes.scales + feature];
}

// Work: a work-item for each row and each feature that is no mix, and then for each row and number.
TD_FUNCTION void embed(const Features* f, TD_GLOBAL const real* inputs, TD_LOCAL const int* rows) {
  const PackSizes sizes = f->sizes;
  for (int i = local_id(); i < PACK_TILE * sizes.first_mix; i += TD_GROUP_SIZE) {
    const int row = i / sizes.first_mix, feature = i % sizes.first_mix, embedded = feature - sizes.own;
    const PackSource source = f->sources[embedded < 0 ? feature : sizes.own + embedded / sizes.embedding_size];
    real value = inputs[(i64)rows[row] * sizes.columns + source.column];
    if (embedded >= 0) {
      const int entry = (int)value * sizes.embedding_size + embedded % sizes.embedding_size;
      value = value < 0 ? 0 : f->weights[source.parameter + entry];
    }
    set_feature(f, row, feature, value);
  }
  for (int i = local_id(); i < PACK_TILE * numbers_of(f); i += TD_GROUP_SIZE) {
    const int row = i % PACK_TILE, number = i / PACK_TILE;
    const PackSource source = f->sources[number];
    const real x = inputs[(i64)rows[row] * sizes.columns + source.column];
    real mixes[PACK_MIXES] = {0};
#pragma unroll 4
    for (int j = 0; j < sizes.waves; ++j) {
      TD_GLOBAL const real* wave = f->weights + source.parameter + j;
      const real cosine = cospi(2 * fma(wave[0], x, wave[sizes.waves]));
      TD_UNROLL
      for (int m = 0; m < PACK_MIXES; ++m) mixes[m] = fma(wave[(2 + m) * sizes.waves], cosine, mixes[m]);
    }
    TD_UNROLL
    for (int m = 0; m < PACK_MIXES; ++m) set_feature(f, row, sizes.first_mix + number * PACK_MIXES + m, mixes[m]);
  }
  const int padding = f->pitch - f->count;
  for (int i = local_id(); i < PACK_TILE * padding; i += TD_GROUP_SIZE)
    f->scaled[i / padding * f->pitch + f->count + i % padding] = 0;
}

// `slopes` has the loss's derivatives by the scaled features. Work: a work-item for each wave, and then for each scale.
TD_FUNCTION void store_feature_gradient(const Features* f, TD_GLOBAL const real* slopes, TD_GLOBAL real* gradient) {
  const PackSizes sizes = f->sizes;
  for (int i = local_id(); i < numbers_of(f) * sizes.waves; i += TD_GROUP_SIZE) {
    const int number = i / sizes.waves, at = f->sources[number].parameter + i % sizes.waves;
    const int first_mix = sizes.first_mix + number * PACK_MIXES;
    const real frequency = f->weights[at], phase = f->weights[at + sizes.waves];
    real scales[PACK_MIXES], mixing[PACK_MIXES], sums[2 + PACK_MIXES] = {0};
    TD_UNROLL
    for (int m = 0; m < PACK_MIXES; ++m) {
      scales[m] = f->weights[sizes.scales + first_mix + m];
      mixing[m] = f->weights[at + (2 + m) * sizes.waves];
    }
#pragma unroll 8
    for (int row = 0; row < PACK_TILE; ++row) {
      const real x = f->unscaled[row * f->pitch + number], half_turns = 2 * fma(frequency, x, phase);
      const real cosine = cospi(half_turns);
      real by_cosine = 0;
      TD_UNROLL
      for (int m = 0; m < PACK_MIXES; ++m) {
        const real slope = scales[m] * slopes[row * f->pitch + first_mix + m];
        sums[2 + m] = fma(slope, cosine, sums[2 + m]);
        by_cosine = fma(slope, mixing[m], by_cosine);
      }
      const real by_phase = -TWO_PI * sinpi(half_turns) * by_cosine;
      sums[0] = fma(by_phase, x, sums[0]);
      sums[1] += by_phase;
    }
    TD_UNROLL
    for (int j = 0; j < 2 + PACK_MIXES; ++j) gradient[at + j * sizes.waves] = sums[j];
  }
  // The last work-items start, since the waves keep the first ones busy.
  for (int feature = TD_GROUP_SIZE - 1 - local_id(); feature < f->count; feature += TD_GROUP_SIZE) {
    real sum = 0;
#pragma unroll 16
    for (int row = 0; row < PACK_TILE; ++row)
      sum = fma(slopes[row * f->pitch + feature], f->unscaled[row * f->pitch + feature], sum);
    gradient[sizes.scales + feature] = sum;
  }
}
