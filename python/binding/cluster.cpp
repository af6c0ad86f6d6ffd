// Ranks that an mpi4py communicator connects.

#include "tandem/cluster/cluster.h"
#include "binding.h"

namespace tandem::python {
namespace {

// The transport runs none of Python's bytecode, so no signal's handler can raise in the middle of an exchange.
class PythonTransport final : public Transport {
 public:
  explicit PythonTransport(const nb::object& comm)
      : rank_(nb::cast<int>(comm.attr("rank"))),
        size_(nb::cast<int>(comm.attr("size"))),
        comm_(comm),
        wait_for_(nb::module_::import_("mpi4py.MPI").attr("Request").attr("Waitall")) {}
  PythonTransport(const PythonTransport&) = delete;
  PythonTransport& operator=(const PythonTransport&) = delete;
  ~PythonTransport() override {
    const nb::gil_scoped_acquire gil;
    comm_.reset();
    wait_for_.reset();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  // Waits without a limit. A rank that gave up would have to end its process, and the interpreter is not ours to end.
  bool exchange(std::span<const std::span<const std::byte>> sends, std::span<const std::span<std::byte>> receives,
                double /*patience*/) override {
    const nb::gil_scoped_acquire gil;
    nb::list requests;
    post("Irecv", receives, requests);
    post("Isend", sends, requests);
    wait_for_(requests);
    return true;
  }

 private:
  template <class Byte>
  void post(const char* method, std::span<const std::span<Byte>> pieces, nb::list& requests) const {
    constexpr Index most_bytes = Index{1} << 30;  // MPI counts in an int.
    for (int rank = 0; rank < size_; ++rank) {
      char* const bytes = const_cast<char*>(reinterpret_cast<const char*>(pieces[rank].data()));
      for (Index at = 0, end = std::ssize(pieces[rank]); at < end; at += most_bytes) {
        const auto view = nb::steal(PyMemoryView_FromMemory(bytes + at, std::min(most_bytes, end - at), PyBUF_WRITE));
        requests.append(comm_.attr(method)(view, rank, 0));
      }
    }
  }

  int rank_, size_;
  nb::object comm_, wait_for_;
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
           [](Cluster* self, const nb::object& comm) { new (self) Cluster(std::make_shared<PythonTransport>(comm)); })
      .def_prop_ro("size", &Cluster::size)
      .def("together", run_together)
      .def("gather", [](const Cluster& self, const nb::bytes& own) {
        nb::list all;
        for (const std::string& bytes : self.all_gather({own.c_str(), own.size()})) all.append(as_bytes(bytes));
        return all;
      });
}

}  // namespace tandem::python
