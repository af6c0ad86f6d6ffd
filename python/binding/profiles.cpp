#include "binding.h"
#include "tandem/report/internal/save_text.h"
#include "tandem/report/profile_formats.h"

namespace tandem::python {

void bind_profiles(nb::module_& module) {
  nb::class_<Profile>(module, "Profile")
      .def("text", [](const Profile& profile) { return to_text(profile); })
      .def("json", [](const Profile& profile) { return to_json(profile); })
      .def("save_trace",
           [](const Profile& profile, const std::filesystem::path& path) { save_text(path, to_trace(profile)); });
  module.def("start_profile", [](bool expands_graphs) { start_profile({expands_graphs}); });
  module.def("finish_profile", finish_profile, WithoutGil());
}

}  // namespace tandem::python
