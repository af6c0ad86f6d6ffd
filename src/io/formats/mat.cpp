// MATLAB's files, through matio, which is opened on first use.

#include <algorithm>
#include <mutex>

#include "core/mapped_file.h"
#include "io/bytes/text.h"
#include "io/formats.h"
#include "io/formats/mat_elements.h"
#include "io/storage/array_storage.h"

namespace tandem {
namespace {

// The leading fields of matio's matvar_t, and its mat_sparse_t. They are the same in every release of 1.5.
struct MatioVariable {
  std::size_t bytes;
  int rank, data_type, data_size, class_type, is_complex, is_global, is_logical;
  const std::size_t* dims;
  const char* name;
  const void* data;
};

struct MatioSparse {
  std::uint32_t capacity;
  const std::uint32_t* rows;
  std::uint32_t row_count;
  const std::uint32_t* starts;
  std::uint32_t start_count, count;
  const char* values;
};

constexpr int unknown_class = 0, struct_class = 2, object_class = 3, sparse_class = 5, last_numeric_class = 15,
              opaque_class = 17;

std::optional<ElementType> element_type(int data_type) {
  switch (data_type) {
    case 1: return ElementType{'i', 1};
    case 2: return ElementType{'u', 1};
    case 3: return ElementType{'i', 2};
    case 4: return ElementType{'u', 2};
    case 5: return ElementType{'i', 4};
    case 6: return ElementType{'u', 4};
    case 7: return ElementType{'f', 4};
    case 9: return ElementType{'f', 8};
    case 12: return ElementType{'i', 8};
    case 13: return ElementType{'u', 8};
    default: return std::nullopt;
  }
}

struct SparseCell {
  Index row, col;
  double value;
};

// A table that is zero but for `cells`, which must lie within it and may come in any order.
class SparseStorage final : public TableStorage {
 public:
  SparseStorage(const std::string& name, Index row_count, Index col_count, std::vector<SparseCell> cells = {}) {
    if (col_count > max_columns) {
      fail<ShapeError>("{} has {} columns; a table has 1 to {}", name, col_count, max_columns);
    }
    source = name;
    rows = row_count;
    cols = col_count;
    format = fmt::format("sparse, of shape ({}, {})", rows, cols);
    is_sparse = true;
    std::ranges::stable_sort(cells, {}, &SparseCell::row);
    cells_ = std::make_shared<const std::vector<SparseCell>>(std::move(cells));
  }

  void read_stored(Index row, const std::function<void(Index, double)>& take) const override {
    for (const SparseCell& cell : cells_of(row)) take(cell.col, cell.value);
  }

  std::string read_text(Index row, Index col) const override {
    const std::span<const SparseCell> own = cells_of(row);
    const auto cell = std::ranges::find(own, col, &SparseCell::col);
    return fmt::format("{}", cell == own.end() ? 0 : cell->value);
  }

  std::unique_ptr<TableStorage> resized(Index count, std::optional<Index> /*index_base*/) const override {
    if (count <= cols) return nullptr;
    auto wider = std::make_unique<SparseStorage>(*this);
    wider->cols = count;
    return wider;
  }

 private:
  std::span<const SparseCell> cells_of(Index row) const {
    return std::ranges::equal_range(*cells_, row, {}, &SparseCell::row);
  }

  std::shared_ptr<const std::vector<SparseCell>> cells_;
};

// Neither matio's log nor HDF5 may be used by two threads.
std::mutex matio_mutex;
std::string matio_error;

const SharedLibrary& matio(const std::string& source) {
  static const SharedLibrary library = [&] {
    SharedLibrary found = open_format_library(source, "MATLAB", "matio", {14, 13, 11}, "libmatio-dev or matio-devel");
    found.function<int(const char*, void (*)(int, char*))>("Mat_LogInitFunc")("tandem", [](int, char* message) {
      if (matio_error.empty()) matio_error = message;
    });
    return found;
  }();
  return library;
}

class MatFile {
 public:
  explicit MatFile(const std::filesystem::path& path) : source_(path.string()), library_(matio(source_)) {
    matio_error.clear();
    file_ = {library_.function<void*(const char*, int)>("Mat_Open")(path.c_str(), 0),
             library_.function<int(void*)>("Mat_Close")};
    require(file_ != nullptr);
  }

  void list_variables(NamedArrays& arrays) const {
    while (const auto header = hold(library_.function<MatioVariable*(void*)>("Mat_VarReadNextInfo")(file_.get()))) {
      // MATLAB keeps its objects' content in a variable without a name, or in version 7.3 under #subsystem#.
      if (header->name != nullptr && header->name[0] != '\0' && header->name[0] != '#')
        list(header.get(), header->name, arrays);
    }
    require(true);
  }

  std::unique_ptr<TableStorage> read(const std::string& name) const {
    const std::shared_ptr<const MatioVariable> variable = find(name);
    check_claim(*variable, name);
    require(library_.function<int(void*, const MatioVariable*)>("Mat_VarReadDataAll")(file_.get(), variable.get()) ==
            0);
    const std::string source = source_ + ":" + name;
    if (variable->is_complex != 0) fail<DataError>("{} holds complex numbers", source);
    const std::vector<Index> shape(variable->dims, variable->dims + variable->rank);
    if (std::ranges::count(shape, 0) > 0) return std::make_unique<SparseStorage>(source, 0, 0);
    const std::optional<ElementType> type = element_type(variable->data_type);
    require(type && variable->data != nullptr && shape.size() >= 2);

    std::unique_ptr<TableStorage> storage;
    if (variable->class_type == sparse_class) {
      storage =
          read_sparse(*static_cast<const MatioSparse*>(variable->data), type.value_or(ElementType()), shape, source);
    } else {
      storage = store_dense_array({source, {static_cast<const char*>(variable->data), variable->bytes}, variable},
                                  type.value_or(ElementType()), shape, true);
    }
    storage->format = "MATLAB, " + storage->format;
    storage->is_planar = shape.size() == 2;
    return storage;
  }

 private:
  std::shared_ptr<const MatioVariable> hold(MatioVariable* variable) const {
    if (variable == nullptr) return nullptr;
    return {variable, library_.function<void(MatioVariable*)>("Mat_VarFree")};
  }

  static double cells_in(const MatioVariable& header) {
    double cells = 1;
    for (int axis = 0; axis < header.rank && header.dims != nullptr; ++axis)
      cells *= static_cast<double>(header.dims[axis]);
    return cells;
  }

  const MatioVariable* field_of(const MatioVariable* parent, const std::string& name) const {
    return library_.function<MatioVariable*(const MatioVariable*, const char*, std::size_t)>(
        "Mat_VarGetStructFieldByName")(parent, name.c_str(), 0);
  }

  // matio knows no class for an object in version 7.3. Before that it misnames an opaque object, unless it is a field.
  static bool is_object(const MatioVariable& header, const std::string& name) {
    if (header.class_type == opaque_class) return name.find('.') != std::string::npos;
    return header.class_type == object_class ||
           (header.class_type == unknown_class && header.rank > 0 && cells_in(header) > 0);
  }

  // Adds a variable's arrays. Those of a struct are named "outer.inner".
  void list(const MatioVariable* header, const std::string& name, NamedArrays& arrays) const {
    if (header == nullptr) return;
    if (header->class_type >= sparse_class && header->class_type <= last_numeric_class) {
      arrays.names.push_back(name);
      if (cells_in(*header) <= 1) arrays.scalars.push_back(name);
    } else if (is_object(*header, name)) {
      arrays.objects.emplace(name, "");
    } else if (header->class_type == struct_class && cells_in(*header) == 1 && header->data != nullptr) {
      const unsigned count = library_.function<unsigned(const MatioVariable*)>("Mat_VarGetNumberOfFields")(header);
      const char* const* fields =
          library_.function<char* const*(const MatioVariable*)>("Mat_VarGetStructFieldnames")(header);
      for (const char* field : std::span(fields, fields == nullptr ? 0 : count)) {
        if (field != nullptr) list(field_of(header, field), name + '.' + field, arrays);
      }
    }
  }

  // The header of a variable or of a struct's field, without its values.
  std::shared_ptr<const MatioVariable> find(const std::string& name) const {
    // Other programs than MATLAB may put a point in a variable's own name.
    auto header =
        hold(library_.function<MatioVariable*(void*, const char*)>("Mat_VarReadInfo")(file_.get(), name.c_str()));
    if (header != nullptr) return header;
    const std::size_t dot = name.rfind('.');
    matio_error.clear();  // Newer matio logs an error for a name that a file of version 7.3 lacks.
    require(dot != std::string::npos);
    std::shared_ptr<const MatioVariable> parent = find(name.substr(0, dot));
    const MatioVariable* const field = field_of(parent.get(), name.substr(dot + 1));
    require(field != nullptr);
    return {parent, field};
  }

  // matio allocates whatever a header claims.
  void check_claim(const MatioVariable& header, const std::string& name) const {
    require(header.rank >= 0 && (header.rank == 0 || header.dims != nullptr));
    if (header.class_type == sparse_class) return;
    constexpr double best_packing = 1032;  // The highest ratio that deflate can reach.
    const std::size_t stored = std::filesystem::file_size(source_);
    const double cells = cells_in(header);
    if (cells > best_packing * static_cast<double>(stored)) {
      fail<DataError>("{} is damaged: {} claims {} values in {} bytes", source_, in_quotes(name), cells, stored);
    }
    const auto bytes =
        static_cast<std::size_t>(cells) * library_.function<std::size_t(int)>("Mat_SizeOfClass")(header.class_type);
    if (bytes > stored) check_unpacked_size(source_, stored, bytes);
  }

  // matio carries on after most faults, and only logs them.
  void require(bool is_sound) const {
    if (is_sound && matio_error.empty()) return;
    fail<DataError>("{} is damaged or cut short{}", source_, matio_error.empty() ? "" : ": " + in_quotes(matio_error));
  }

  std::unique_ptr<TableStorage> read_sparse(const MatioSparse& sparse, ElementType type,
                                            const std::vector<Index>& shape, const std::string& source) const {
    require(sparse.start_count == shape[1] + 1);
    const std::span starts(sparse.starts, sparse.start_count);
    require(std::ranges::is_sorted(starts) && starts.back() <= std::min(sparse.row_count, sparse.count));
    std::vector<SparseCell> cells;
    for (Index col = 0; col < shape[1]; ++col) {
      for (Index at = starts[col]; at < starts[col + 1]; ++at) {
        require(sparse.rows[at] < shape[0]);
        cells.push_back({sparse.rows[at], col, number_at(sparse.values + at * type.size, type)});
      }
    }
    return std::make_unique<SparseStorage>(source, shape[0], shape[1], std::move(cells));
  }

  std::scoped_lock<std::mutex> lock_{matio_mutex};
  std::string source_;
  const SharedLibrary& library_;
  std::shared_ptr<void> file_;
};

}  // namespace

NamedArrays open_mat(const Bytes& bytes, const std::filesystem::path& path) {
  std::map<std::string, std::string> objects = scan_mat_elements(bytes);
  // matio opens the file anew for each variable, and the labels must come from the same file as the rows.
  const auto check = [path, opened = std::filesystem::last_write_time(path), size = bytes.view.size()] {
    std::error_code gone;
    if (std::filesystem::last_write_time(path, gone) == opened && std::filesystem::file_size(path, gone) == size)
      return;
    fail<FileError>("{} was changed or cut short while in use; open it again", path.string());
  };
  NamedArrays arrays{
      .source = path.string(),
      .read = [path, check](
                  const std::string& name) { return while_unchanged(check, [&] { return MatFile(path).read(name); }); },
      .objects = std::move(objects)};
  MatFile(path).list_variables(arrays);
  return arrays;
}

}  // namespace tandem
