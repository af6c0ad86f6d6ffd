#pragma once

// Kernels that the CPU runs too. One whose work-items are independent, with no local memory, teams or fma(), needs no
// twin: its .cl file is included in the body of a class that derives from HostItem, and it is called in a loop.
//
//   struct Scaling : HostItem {
//     using real = float;
//   #include "scale.cl"
//   };
//   run_items<&Scaling::scale>(device, {"scale.cl", Dtype::float32}, "scale", x.size(), x, 2.0);

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>

#include "core/threads.h"
#include "device/launch.h"
#include "matrix/matrix.h"

#define TD_KERNEL(group_size)
#define TD_FUNCTION static
#define TD_GLOBAL

namespace tandem {

struct HostItem {
  using i64 = std::int64_t;
  using u32 = std::uint32_t;
  using u64 = std::uint64_t;

  i64 global_id() const { return id; }
  static i64 smaller(i64 a, i64 b) { return std::min(a, b); }
  static u32 min(u32 a, u32 b) { return std::min(a, b); }
  static u32 max(u32 a, u32 b) { return std::max(a, b); }
  static float fmax(float a, float b) { return std::max(a, b); }
  static double fmax(double a, double b) { return std::max(a, b); }
  static float sqrt(float x) { return std::sqrt(x); }
  static double sqrt(double x) { return std::sqrt(x); }

  i64 id;
};

template <class Parameter, class Argument>
Parameter host_argument(const Argument& argument) {
  if constexpr (std::is_pointer_v<Parameter>) {
    return host_data<std::remove_pointer_t<Parameter>>(argument);
  } else {
    return static_cast<Parameter>(argument);
  }
}

template <auto kernel, class Kernels, class... Parameters, class... Arguments>
void run_items_on_host(void (Kernels::* /*signature*/)(Index, Parameters...), Index count,
                       const Arguments&... arguments) {
  parallel_blocks(count, 8192, [&](Index begin, Index end) {
    const auto run = [begin, end, count](Parameters... values) {
      for (Index id = begin; id < end; ++id) (Kernels{{id}}.*kernel)(count, values...);
    };
    run(host_argument<Parameters>(arguments)...);
  });
}

// Runs `count` work-items of a kernel, whose first parameter is that count. `kernel` is its host's form.
template <auto kernel, class... Arguments>
void run_items(const Device& device, const Program& program, const std::string& name, Index count,
               const Arguments&... arguments) {
  if (count == 0) return;
  if (device.is_cpu()) return run_items_on_host<kernel>(kernel, count, arguments...);
  gpu_of(device).kernel(program, name)(grid_of_items(count), count, arguments...);
}

}  // namespace tandem
