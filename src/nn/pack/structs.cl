// What the host and the kernels both know of a pack. layout.h describes the features and the parameters.

#define PACK_MIXES 3  // The mixes of waves that each number gives.
#define PACK_TILE 64  // The rows that go through the layers together.

// A width is padded to whole vectors on every device.
#define PACK_PITCH(width) (((width) + 15) / 16 * 16)

typedef struct {
  int columns;  // Of a row of inputs.
  int numbers, own,
      categories;  // The first `own` sources are features as they stand, and of those `numbers` have waves.
  int waves, embedding_size;
  int first_mix, features;
  int layers, outputs;
  int biases, scales, first_wave, tables, parameters;  // Where each kind of parameter starts, and their end.
} PackSizes;

// A column of the inputs.
typedef struct {
  int column;
  int parameter;  // Where a number's waves or a category's table start.
} PackSource;

typedef struct {
  int inputs, units, activation;
  int weights, biases;  // Where they start in the parameters.
  int units_before;     // The padded units of the layers before.
} PackLayer;
