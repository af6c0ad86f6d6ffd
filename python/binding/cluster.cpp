// Ranks that an mpi4py communicator connects.

#include "tandem/cluster/cluster.h"
#include "binding.h"

namespace tandem::python {
namespace {

class PythonTransport final : public Transport {
 public:
  PythonTransport(int rank, int size, nb::callable exchange)
      : rank_(rank), size_(size), exchange_(std::move(exchange)) {}
  PythonTransport(const PythonTransport&) = delete;
  PythonTransport& operator=(const PythonTransport&) = delete;
  ~PythonTransport() override {
    const nb::gil_scoped_acquire gil;
    exchange_.reset();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  // It never gives up, since the interpreter is not ours to end.
  bool exchange(std::span<const std::span<const std::byte>> sends, std::span<const std::span<std::byte>> receives,
                double /*patience*/) override {
    const nb::gil_scoped_acquire gil;
    exchange_(views_of(sends), views_of(receives));
    return true;
  }

 private:
  template <class Byte>
  static nb::list views_of(std::span<const std::span<Byte>> pieces) {
    nb::list views;
    for (const std::span<Byte> piece : pieces) {
      char* const bytes = const_cast<char*>(piece.empty() ? "" : reinterpret_cast<const char*>(piece.data()));
      views.append(nb::steal(PyMemoryView_FromMemory(bytes, std::ssize(piece), PyBUF_WRITE)));
    }
    return views;
  }

  int rank_, size_;
  nb::callable exchange_;
};

// A rank whose own Python code failed raises that very exception, and the others get its text.
void run_together(const Cluster& cluster, const nb::callable& work) {
  std::exception_ptr own;
  try {
    cluster.together([&] {
      try {
        work();
      } catch (const nb::python_error& error) {
        own = std::current_exception();
        throw Error(nb::str("{}: {}").format(error.type().attr("__name__"), error.value()).c_str());
      }
    });
  } catch (const Error&) {
    if (own) std::rethrow_exception(own);
    throw;
  }
}

}  // namespace

void bind_cluster(nb::module_& module) {
  nb::class_<Cluster>(module, "Cluster")
      .def(nb::init())
      .def("__init__",
           [](Cluster* self, int rank, int size, nb::callable exchange) {
             new (self) Cluster(std::make_shared<PythonTransport>(rank, size, std::move(exchange)));
           })
      .def_prop_ro("size", &Cluster::size)
      .def("together", run_together)
      .def("sum", &Cluster::sum)
      .def("gather", [](const Cluster& self, const nb::bytes& own) {
        nb::list all;
        for (const std::string& bytes : self.gather({own.c_str(), own.size()})) all.append(as_bytes(bytes));
        return all;
      });
}

}  // namespace tandem::python
