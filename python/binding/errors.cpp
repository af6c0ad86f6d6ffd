// The library's errors and warnings as Python's.

#include <array>
#include <utility>

#include "binding.h"
#include "tandem/core/internal/printable.h"
#include "tandem/core/warning.h"

namespace tandem::python {
namespace {

// The library names a remedy by the command line's option, and these are Python's words for each. The remedy travels in
// the message's text because messages are wrapped in others and sent between ranks.
constexpr auto remedies = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"--encoding windows-1252", "encoding='windows-1252'"},
    {"pass --encoding utf-16", "pass encoding='utf-16'"},
    {"pass --delimiter space", "pass delimiter=' '"},
    {"pass --decimal . and if it is a comma, pass --decimal ,", "pass decimal='.', and if it is a comma, decimal=','"},
    {"pass --decimal .", "pass decimal='.'"},
    {"pass --decimal ,", "pass decimal=','"},
    {"pass --header yes or --header no", "pass header=True or header=False"},
    {"pass --skip-lines N", "pass skip_lines"},
    {"pass --skip-lines", "set skip_lines to"},
    {"but --names gives", "but names has"},
    {"pass --header yes", "pass header=True"},
    {"pass --header no", "pass header=False"},
    {"with --date-order dmy, mdy or ymd", "with date_order='dmy', 'mdy' or 'ymd'"},
    {"name it with --missing-values", "make it a null, or name it in read_table's missing_values"},
    {"to leave the column out, pass --ignore", "to go on without it, drop column"},
    {"to leave it out, pass --ignore", "to go on without it, drop column"},
    {"pass --categorical", "list in categorical_features the column"},
    {"pipe it in with xz -dc FILE | tandem ... -", "unpack it with xz -d FILE"},
    {"pipe it in with zstd -dc FILE | tandem ... -", "unpack it with zstd -d FILE"},
    {"pipe it in with bzip2 -dc FILE | tandem ... -", "unpack it with bzip2 -d FILE"},
    {"; choose some with --rows or --columns", ""},
    {", or choose some with --columns", ""},
    {"tell them apart by number or with --names", "rename one"},
    {"pass --missing drop or --missing fill", "set missing='drop' or missing='fill'"},
    {"pass --missing drop", "set missing='drop'"},
    {"such as --solver lbfgs --hidden 16,16", "such as solver='lbfgs', hidden_layer_sizes=(16, 16)"},
    {"pass --missing fill", "set missing='fill'"},
    {"pass --metric haversine", "pass metric='haversine'"},
    {"pass --metric euclidean", "pass metric='euclidean'"},
    {"pass --a-columns and --b-columns", "pass a_columns and b_columns"},
    {"pass --a-columns", "pass a_columns"},
    {"pass --b-columns", "pass b_columns"},
    {"pass --columns", "pass columns"},
    {"pass --error-unit", "pass error_unit"},
    {"pass --task regress", "use a regressor"},
    {"pass --task classify", "use a classifier"},
    {"pass --shape HEIGHT,WIDTH,CHANNELS", "pass input_shape=(height, width, channels)"},
});

// A remedy ends its clause, but for a column's number or a bracket. Elsewhere the words are the user's own.
bool ends_clause(std::string_view rest) {
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(" 0123456789)")));
  return rest.empty() || rest.starts_with('\n') || rest.starts_with("; ");
}

nb::str for_python(std::string_view message) {
  std::string text = printable_message(message);  // It may quote a file's text or name, which need not be UTF-8.
  for (const auto& [option, parameter] : remedies) {
    for (std::size_t at = 0; (at = text.find(option, at)) != std::string::npos; ++at) {
      if (ends_clause(std::string_view(text).substr(at + option.size()))) text.replace(at, option.size(), parameter);
    }
  }
  return nb::str(text.c_str());
}

void set_error(PyObject* type, const Error& error) { PyErr_SetObject(type, for_python(error.what()).ptr()); }

void warn_in_python(const Warning& warning) {
  using enum Warning::Kind;
  const char* const kind = warning.kind == convergence ? "convergence" : (warning.kind == data ? "data" : "machine");
  const nb::gil_scoped_acquire gil;
  nb::module_::import_("tandem._warnings").attr("warn")(kind, for_python(warning.message));
}

}  // namespace

void bind_errors(nb::module_& module) {
  set_warning_handler(warn_in_python);
  const nb::tuple file_bases = nb::make_tuple(nb::handle(PyExc_OSError), nb::handle(PyExc_ValueError));
  static PyObject* const file_error = PyErr_NewException("tandem.FileError", file_bases.ptr(), nullptr);
  static PyObject* const device_error = PyErr_NewException("tandem.DeviceError", PyExc_RuntimeError, nullptr);
  module.attr("FileError") = nb::handle(file_error);
  module.attr("DeviceError") = nb::handle(device_error);
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const DtypeError& error) {
      set_error(PyExc_TypeError, error);
    } catch (const MemoryError& error) {
      set_error(PyExc_MemoryError, error);
    } catch (const DeviceError& error) {
      set_error(device_error, error);
    } catch (const FileError& error) {
      set_error(file_error, error);
    } catch (const Error& error) {
      set_error(PyExc_ValueError, error);
    }
  });
}

}  // namespace tandem::python
