// Where a convolution's kernels find their operands. Images are [image][y][x][channel], and nothing is unfolded.
//
// Defines: IN_HEIGHT, IN_WIDTH, CHANNELS; SUM_HEIGHT, SUM_WIDTH, FILTERS; KERNEL_Y, KERNEL_X, STRIDE_Y, STRIDE_X,
//          PAD_Y, PAD_X; POOLED; SQUARE; COLUMN_BLOCKS, the blocks that a team takes side by side; TD_TF32.
// Layout:  places go in foursomes, which a lane takes whole. If SQUARE, one is 2 x 2 places, and so a pooling window
//          lies in one lane's registers. Otherwise it is one place in four images.

#include "device/dialect/block.cl"

#define FAN_IN (KERNEL_Y * KERNEL_X * CHANNELS)

typedef unsigned char Winner;

typedef struct {
  int image, y, x;
} Place;

TD_FUNCTION Place foursome_at(u32 number, u32 height, u32 width) {
  const u32 side = SQUARE ? 2 : 1;
  const u32 row = number / (width / side);
  const Place first = {(int)(row / (height / side) * (SQUARE ? 1 : 4)), (int)(row % (height / side) * side),
                       (int)(number % (width / side) * side)};
  return first;
}

// One of a foursome's places. The slots are in the order in which pooling breaks ties.
TD_FUNCTION Place place_in(Place first, int slot) {
  const Place place = {first.image + (SQUARE ? 0 : slot), first.y + (SQUARE ? slot % 2 : 0),
                       first.x + (SQUARE ? slot / 2 : 0)};
  return place;
}

// One term of a convolution's sum: a place in the kernel, and a channel.
typedef struct {
  int y, x, channel;
} Term;

TD_FUNCTION Term term_at(u32 number, u32 channels) {
  const Term term = {(int)(number / channels / KERNEL_X), (int)(number / channels % KERNEL_X),
                     (int)(number % channels)};
  return term;
}

// input_offset() and output_offset() return -1 where there is no value.
TD_FUNCTION int input_offset(Place sum, Term term) {
  const int y = sum.y * STRIDE_Y - PAD_Y + term.y, x = sum.x * STRIDE_X - PAD_X + term.x;
  const bool exists = (u32)y < IN_HEIGHT && (u32)x < IN_WIDTH && term.y < KERNEL_Y;
  return exists ? ((sum.image * IN_HEIGHT + y) * IN_WIDTH + x) * CHANNELS + term.channel : -1;
}

TD_FUNCTION int output_offset(Place sum, int filter) {
  const int offset =
      ((sum.image * (SUM_HEIGHT >> POOLED) + (sum.y >> POOLED)) * (SUM_WIDTH >> POOLED) + (sum.x >> POOLED));
  return (u32)sum.y < SUM_HEIGHT && (u32)sum.x < SUM_WIDTH && filter < FILTERS ? offset * FILTERS + filter : -1;
}

// Loads do not branch, so that the compiler can issue them early and share them between terms.
TD_FUNCTION real value_at(TD_GLOBAL const real* values, int offset) {
  const real value = values[max(offset, 0)];
  return offset < 0 ? 0 : value;
}

// Loads four channels from `channel` on, with zeros past the last of the `channels`.
TD_FUNCTION Quad quad_at(TD_GLOBAL const real* values, int offset, int channel, int channels) {
  Quad quad;
  if (channels % 4 == 0) quad = *(TD_GLOBAL const Quad*)(values + max(offset, 0));
  TD_UNROLL
  for (int i = 0; i < 4; ++i) {
    if (channels % 4 != 0) quad.at[i] = value_at(values, offset >= 0 && channel + i < channels ? offset + i : -1);
    if (offset < 0) quad.at[i] = 0;
  }
  return quad;
}

TD_FUNCTION void store_quad(TD_GLOBAL real* values, int offset, int channel, int channels, Quad quad) {
  if (channels % 4 == 0) *(TD_GLOBAL Quad*)(values + offset) = quad;
  TD_UNROLL
  for (int i = 0; i < 4; ++i) {
    if (channels % 4 != 0 && channel + i < channels) values[offset + i] = quad.at[i];
  }
}

// Loads the winners of four filters, a byte each.
TD_FUNCTION u32 winners_at(TD_GLOBAL const Winner* winners, int offset, int filter) {
  if (FILTERS % 4 == 0) return *(TD_GLOBAL const u32*)(winners + max(offset, 0));
  u32 word = 0;
  TD_UNROLL
  for (int i = 0; i < 4; ++i) word |= (u32)winners[offset >= 0 && filter + i < FILTERS ? offset + i : 0] << 8 * i;
  return word;
}

TD_FUNCTION bool has_won(u32 winners, int i, int slot) { return (winners & 3u << 8 * i) == (u32)slot << 8 * i; }

// The inputs that four consecutive terms multiply.
TD_FUNCTION Quad patch_quad(TD_GLOBAL const real* inputs, Place sum, Term first, int first_number) {
  Quad quad;
  if (CHANNELS % 4 == 0) quad = quad_at(inputs, input_offset(sum, first), first.channel, CHANNELS);
  TD_UNROLL
  for (int i = 0; i < 4; ++i) {
    if (CHANNELS % 4 != 0) quad.at[i] = value_at(inputs, input_offset(sum, term_at(first_number + i, CHANNELS)));
    quad.at[i] = as_operand(quad.at[i]);
  }
  return quad;
}
