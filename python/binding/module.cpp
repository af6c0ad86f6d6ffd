// tandem._core: devices, profiles, progress and the command line, and the parts that the other files bind.
// The package's Python files wrap all of it.

#include <utility>

#include "binding.h"
#include "program.h"
#include "tandem/core/internal/library_folders.h"
#include "tandem/core/internal/numbers.h"
#include "tandem/core/threads.h"
#include "tandem/core/version.h"
#include "tandem/matrix/cuda.h"
#include "tandem/model/internal/compute.h"
#include "tandem/report/internal/save_text.h"
#include "tandem/report/profile_formats.h"

namespace tandem::python {
namespace {

template <class Field>
auto from_info(Field DeviceInfo::* field) {
  return [field](const Device& device) { return device.info().*field; };
}

void bind_devices(nb::module_& module) {
  nb::class_<Device>(module, "Device", "The CPU or a GPU. Its str() is a valid `device=`.")
      .def(nb::init<std::string_view>(), nb::arg("name"))
      .def_prop_ro("kind", [](const Device& device) { return to_string(device.info().kind); })
      .def_prop_ro("index", from_info(&DeviceInfo::index))
      .def_prop_ro("name", from_info(&DeviceInfo::name))
      .def_prop_ro("is_gpu", from_info(&DeviceInfo::is_gpu))
      .def_prop_ro("compute_units", from_info(&DeviceInfo::compute_units))
      .def_prop_ro("clock_mhz", from_info(&DeviceInfo::clock_mhz))
      .def_prop_ro("memory_bytes", from_info(&DeviceInfo::memory_bytes))
      .def_prop_ro("float64", from_info(&DeviceInfo::float64))
      .def_prop_ro("memory_in_use", &Device::memory_in_use)
      .def(
          "synchronize",
          [](const Device& device) {
            device.synchronize();
            release_finished_owners();
          },
          WithoutGil())
      .def(
          "__eq__", [](const Device& a, const Device& b) { return a == b; }, nb::is_operator())
      .def("__hash__", [](const Device& device) { return nb::hash(nb::cast(to_string(device))); })
      .def("__reduce__",
           [](const Device& device) { return nb::make_tuple(nb::type<Device>(), nb::make_tuple(to_string(device))); })
      .def("__str__", [](const Device& device) { return to_string(device); })
      .def("__repr__",
           [](const Device& device) { return "<Device " + to_string(device) + ": " + device.info().name + ">"; });

  nb::class_<Tuning>(module, "Tuning")
      .def_rw("group_size", &Tuning::group_size)
      .def_rw("rows_per_launch", &Tuning::rows_per_launch)
      .def_rw("iterations_per_launch", &Tuning::iterations_per_launch);
  nb::class_<ComputeOptions>(module, "ComputeOptions")
      .def(
          "__init__",
          [](ComputeOptions* self, std::string device, std::optional<std::string> dtype, bool tf32,
             std::optional<std::string> limit) {
            new (self) ComputeOptions{std::move(device), dtype ? std::optional(parse_dtype(*dtype)) : std::nullopt,
                                      tf32, limit ? std::optional(parse_memory_size(*limit)) : std::nullopt};
          },
          nb::arg("device"), nb::arg("dtype").none(), nb::arg("tf32"), nb::arg("memory_limit").none())
      .def_rw("cluster", &ComputeOptions::cluster)
      .def_rw("tuning", &ComputeOptions::tuning)
      .def(
          "open",
          [](const ComputeOptions& options, double operations) {
            return open_device(options, options.dtype.value_or(Dtype::float32), operations);
          },
          WithoutGil());

  module.def("devices", devices, WithoutGil(), "The CPU, then every CUDA device, then every OpenCL device.");
  module.def("device_notes", device_notes, WithoutGil(),
             "What is missing on this machine, and why `auto` passes over a device. It starts each GPU to try it.");
  module.def("set_thread_limit", set_thread_limit, nb::arg("threads"),
             "Limits the CPU threads of later work; 0 means OMP_NUM_THREADS, or else all cores.");
  module.def("thread_limit", thread_limit);
  module.def("with_thread_limit", [](int threads, const nb::callable& work) {
    nb::object result;
    with_thread_limit(threads, [&] { result = work(); });
    return result;
  });
  module.def("add_library_folder", [](const std::filesystem::path& folder) { add_library_folder(folder.native()); });
}

void bind_profiles(nb::module_& module) {
  nb::class_<Profile>(module, "Profile")
      .def("text", [](const Profile& profile) { return to_text(profile); })
      .def("json", [](const Profile& profile) { return to_json(profile); })
      .def("save_trace",
           [](const Profile& profile, const std::filesystem::path& path) { save_text(path, to_trace(profile)); });
  module.def("start_profile", [](bool expands_graphs) { start_profile({expands_graphs}); });
  module.def("finish_profile", finish_profile, WithoutGil());
}

}  // namespace

ProgressCallback Watcher::callback() {
  return [this](const Progress& now) {
    const nb::gil_scoped_acquire gil;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!report.is_none()) report(now.phase, now.done, now.total, now.loss);
    } catch (const nb::python_error& error) {
      raised = nb::borrow(error.value());
    }
    return raised.is_none();
  };
}

}  // namespace tandem::python

NB_MODULE(_core, module) {
  using namespace tandem::python;
  // Objects that a daemon thread or a traceback holds at exit are no leak of ours.
  nb::set_leak_warnings(false);
  module.attr("version") = tandem::version();
  nb::class_<Watcher>(module, "Watcher")
      .def(
          "__init__", [](Watcher* self, nb::object report) { new (self) Watcher{std::move(report)}; },
          nb::arg("report").none())
      // The exception is given up, since its traceback leads back to the watcher, and Python's collector cannot see a
      // cycle through C++.
      .def("take_raised", [](Watcher& self) { return std::exchange(self.raised, nb::object(nb::none())); })
      .def_rw("on_iteration", &Watcher::on_iteration);

  bind_errors(module);
  bind_cluster(module);
  bind_devices(module);
  bind_matrix(module);
  bind_dlpack(module);
  bind_neighbors(module);
  bind_batches(module);
  bind_kdtree(module);
  bind_networks(module);
  bind_solvers(module);
  bind_tables(module);
  bind_match(module);
  bind_clustering(module);
  bind_models(module);
  bind_files(module);
  lend_format_libraries();
  bind_profiles(module);

  // Paths carry arguments as the bytes that they were, whatever their encoding.
  module.def(
      "run_command_line",
      [](const std::vector<std::filesystem::path>& arguments) {
        std::vector<const char*> words = {"tandem"};
        for (const std::filesystem::path& argument : arguments) words.push_back(argument.c_str());
        return tandem::cli::run_program(static_cast<int>(words.size()), words.data());
      },
      WithoutGil());
}
