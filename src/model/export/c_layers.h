#pragma once

// The templates, for CText, of the C functions that run layers. Each has a twin, NAME_back, that turns the derivatives
// by the layer's values (`deltas`) into those by its inputs (`in_deltas`).

#include <string_view>

namespace tandem {

constexpr std::string_view c_dense_functions = R"(
/* A layer's parameters are its weights, unit by unit, and then its biases. */
static void {stem}_layer(const {real}* parameters, const {real}* in, int inputs, {real}* out, int units) {{
  for (int unit = 0; unit < units; ++unit) {{
    {real} sum = parameters[units * inputs + unit];
    for (int i = 0; i < inputs; ++i) sum += parameters[unit * inputs + i] * in[i];
    out[unit] = sum;
  }}
}}

static void {stem}_layer_back(const {real}* parameters, {real}* in_deltas, int inputs, const {real}* deltas, int units) {{
  for (int i = 0; i < inputs; ++i) in_deltas[i] = 0;
  for (int unit = 0; unit < units; ++unit) {{
    if (deltas[unit] == 0) continue;
    for (int i = 0; i < inputs; ++i) in_deltas[i] += parameters[unit * inputs + i] * deltas[unit];
  }}
}}
)";

constexpr std::string_view c_numbers_functions = R"(
/* Each number gives itself and mixes of waves. Its parameters are the waves' frequencies, their phases, and the mixes. */
static void {stem}_numbers(const {real}* parameters, const {real}* in, int inputs, {real}* out, int waves, int mixes) {{
  for (int i = 0; i < inputs; ++i, parameters += (2 + mixes) * waves, out += 1 + mixes) {{
    out[0] = in[i];
    for (int mix = 0; mix < mixes; ++mix) out[1 + mix] = 0;
    for (int j = 0; j < waves; ++j) {{
      const {real} wave = cos{f}(6.283185307179586{f} * (parameters[j] * in[i] + parameters[waves + j]));
      for (int mix = 0; mix < mixes; ++mix) out[1 + mix] += parameters[(2 + mix) * waves + j] * wave;
    }}
  }}
}}

static void {stem}_numbers_back(const {real}* parameters, {real}* in_deltas, int inputs, const {real}* deltas,
    const {real}* in, int waves, int mixes) {{
  const {real} turn = 6.283185307179586{f};
  for (int i = 0; i < inputs; ++i, parameters += (2 + mixes) * waves, deltas += 1 + mixes) {{
    in_deltas[i] = deltas[0];
    for (int j = 0; j < waves; ++j) {{
      {real} delta = 0;
      for (int mix = 0; mix < mixes; ++mix) delta += parameters[(2 + mix) * waves + j] * deltas[1 + mix];
      in_deltas[i] -= delta * turn * parameters[j] * sin{f}(turn * (parameters[j] * in[i] + parameters[waves + j]));
    }}
  }}
}}
)";

constexpr std::string_view c_category_functions = R"(
/* A category's inputs weigh the rows of its table. Most of them are usually zero. */
static void {stem}_category(const {real}* table, const {real}* in, int inputs, {real}* out, int size) {{
  for (int j = 0; j < size; ++j) out[j] = 0;
  for (int i = 0; i < inputs; ++i) {{
    if (in[i] == 0) continue;
    for (int j = 0; j < size; ++j) out[j] += in[i] * table[i * size + j];
  }}
}}

static void {stem}_category_back(const {real}* table, {real}* in_deltas, int inputs, const {real}* deltas, int size) {{
  for (int i = 0; i < inputs; ++i) {{
    in_deltas[i] = 0;
    for (int j = 0; j < size; ++j) in_deltas[i] += table[i * size + j] * deltas[j];
  }}
}}
)";

constexpr std::string_view c_gaussian_functions = R"(
/* The parameters of Gaussian units are a scale for each input, and then their centres. */
static void {stem}_gaussian(const {real}* parameters, const {real}* in, int inputs, {real}* out, int units) {{
  for (int unit = 0; unit < units; ++unit) {{
    {real} squares = 0;
    for (int i = 0; i < inputs; ++i) {{
      const {real} gap = parameters[i] * (in[i] - parameters[(1 + unit) * inputs + i]);
      squares += gap * gap;
    }}
    out[unit] = exp{f}(-squares / 2);
  }}
}}

static void {stem}_gaussian_back(const {real}* parameters, {real}* in_deltas, int inputs, const {real}* deltas,
    const {real}* in, const {real}* out, int units) {{
  for (int i = 0; i < inputs; ++i) {{
    {real} sum = 0;
    for (int unit = 0; unit < units; ++unit) sum += deltas[unit] * out[unit] * (parameters[(1 + unit) * inputs + i] - in[i]);
    in_deltas[i] = parameters[i] * (parameters[i] * sum);
  }}
}}
)";

}  // namespace tandem
