#pragma once

#include <dlfcn.h>

#include <optional>
#include <string>

#include "core/fail.h"

namespace tandem {

// A library opened at run time. It is never closed, because drivers do not survive being unloaded.
class SharedLibrary {
 public:
  static std::optional<SharedLibrary> open(const std::string& path, int scope = RTLD_LOCAL) {
    void* handle = dlopen(path.c_str(), RTLD_NOW | scope);
    if (handle == nullptr) return std::nullopt;
    return SharedLibrary(handle, path);
  }

  template <class Signature>
  Signature* function(const char* name) const {
    void* symbol = dlsym(handle_, name);
    if (symbol == nullptr) fail<DeviceError>("{} lacks the function {}; it may be too old", path_, name);
    return reinterpret_cast<Signature*>(symbol);
  }

 private:
  SharedLibrary(void* handle, std::string path) : handle_(handle), path_(std::move(path)) {}

  void* handle_;
  std::string path_;
};

// A driver's table of functions, filled from the library Driver::file on first use. Null if that is not installed.
template <class Driver>
const Driver* load_driver() {
  static const std::optional<SharedLibrary> library = SharedLibrary::open(Driver::file);
  static const Driver* const driver = library ? new Driver{*library} : nullptr;
  return driver;
}

}  // namespace tandem
