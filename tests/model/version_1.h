#pragma once

#include "io/fixtures.h"

// Model files of format version 1, byte for byte. Every release must open them: never change them.

namespace tandem {

inline std::string framed(std::string header, std::uint64_t length) {
  header.resize(length, ' ');
  return raw_bytes<std::uint64_t>({length}) + header;
}

inline std::string version_1_regressor() {
  const std::string header =
      R"|({"__metadata__":{"feature_file_columns":"4","feature_names":"[\"x\",\"y\"]","feature_scale":"sta)|"
      R"|(ndard","format":"tandem","format_version":"1","kind":"model","loss":"squared","method":"net","ne)|"
      R"|(twork":"dense(2) relu dense(2)","target_file_columns":"4","target_names":"[\"p\",\"q\"]","target)|"
      R"|(_scale":"standard","task":"regress"},"checksums":{"data_offsets":[144,148],"dtype":"U32","shape")|"
      R"|(:[1]},"feature_divisors":{"data_offsets":[0,16],"dtype":"F64","shape":[1,2]},"feature_offsets":{)|"
      R"|("data_offsets":[16,32],"dtype":"F64","shape":[1,2]},"feature_positions":{"data_offsets":[32,48],)|"
      R"|("dtype":"I64","shape":[1,2]},"parameters":{"data_offsets":[96,144],"dtype":"F32","shape":[1,12]})|"
      R"|(,"target_divisors":{"data_offsets":[48,64],"dtype":"F64","shape":[1,2]},"target_offsets":{"data_)|"
      R"|(offsets":[64,80],"dtype":"F64","shape":[1,2]},"target_positions":{"data_offsets":[80,96],"dtype")|"
      R"|(:"I64","shape":[1,2]}})|";
  return framed(header, 888) + raw_bytes<double>({2, 0.5, 10, 2}) + raw_bytes<Index>({0, 1}) +
         raw_bytes<double>({10, 1, 100, 0}) + raw_bytes<Index>({2, 3}) +
         raw_bytes<float>({1, 0, 0, 1, 0, 0, 3, 5, -1, 2, 1, 0}) + raw_bytes<std::uint32_t>({0x51e9a24d});
}

inline std::string version_1_classifier() {
  const std::string header =
      R"|({"__metadata__":{"feature_file_columns":"2","feature_names":"[]","feature_scale":"none","format")|"
      R"|(:"tandem","format_version":"1","kind":"model","labels":"[\"no\",\"sí\"]","loss":"cross_entropy",)|"
      R"|("method":"net","network":"dense(2)","target_file_columns":"2","target_names":"[]","task":"classi)|"
      R"|(fy"},"checksums":{"data_offsets":[64,68],"dtype":"U32","shape":[1]},"feature_divisors":{"data_of)|"
      R"|(fsets":[0,8],"dtype":"F64","shape":[1,1]},"feature_offsets":{"data_offsets":[8,16],"dtype":"F64")|"
      R"|(,"shape":[1,1]},"feature_positions":{"data_offsets":[16,24],"dtype":"I64","shape":[1,1]},"parame)|"
      R"|(ters":{"data_offsets":[24,56],"dtype":"F64","shape":[1,4]},"target_positions":{"data_offsets":[5)|"
      R"|(6,64],"dtype":"I64","shape":[1,1]}})|";
  return framed(header, 760) + raw_bytes<double>({1, 0}) + raw_bytes<Index>({0}) + raw_bytes<double>({-1, 1, 0, 0}) +
         raw_bytes<Index>({1}) + raw_bytes<std::uint32_t>({0x314332cc});
}

}  // namespace tandem
