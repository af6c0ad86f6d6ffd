#include "tandem/io/internal/arrow_node.h"

#include <cerrno>
#include <new>

namespace tandem {
namespace {

// What an exported schema or array points to. A consumer may move a child out, so each has its own.
template <class Struct>
struct ExportedParts {
  std::string name, format;
  std::vector<std::shared_ptr<const void>> owners;
  std::vector<const void*> buffers;
  std::vector<ArrowHandle<Struct>> children;
  std::vector<Struct*> child_pointers;
  ArrowHandle<Struct> dictionary;
};

void describe_node(const ArrowNode& node, ExportedParts<ArrowSchema>& parts, ArrowSchema& out) {
  parts.name = node.name;
  parts.format = node.format;
  out.name = parts.name.c_str();
  out.format = parts.format.c_str();
  out.flags = ARROW_FLAG_NULLABLE;
}

void describe_node(const ArrowNode& node, ExportedParts<ArrowArray>& parts, ArrowArray& out) {
  parts.owners = node.buffers;
  for (const std::shared_ptr<const void>& buffer : node.buffers) parts.buffers.push_back(buffer.get());
  out.length = node.length;
  out.null_count = !node.buffers.empty() && node.buffers[0] ? -1 : 0;  // -1 leaves the counting to the consumer.
  out.n_buffers = std::ssize(parts.buffers);
  out.buffers = parts.buffers.data();
}

template <class Struct>
void export_node(const ArrowNode& node, Struct* out) {
  auto parts = std::make_unique<ExportedParts<Struct>>();
  parts->children.resize(node.children.size());
  for (std::size_t i = 0; i < node.children.size(); ++i) {
    export_node(node.children[i], parts->children[i].get());
    parts->child_pointers.push_back(parts->children[i].get());
  }
  if (node.dictionary) export_node(*node.dictionary, parts->dictionary.get());
  *out = {};
  describe_node(node, *parts, *out);
  out->n_children = std::ssize(node.children);
  out->children = parts->child_pointers.data();
  out->dictionary = node.dictionary ? parts->dictionary.get() : nullptr;
  out->private_data = parts.release();
  out->release = [](Struct* self) {
    delete static_cast<ExportedParts<Struct>*>(self->private_data);
    self->release = nullptr;
  };
}

struct ExportedStream {
  ArrowNode node;
  bool has_ended = false;
};

// No exception may reach the consumer, which need not be C++.
template <class Struct>
int export_from_stream(ArrowArrayStream* stream, Struct* out) noexcept {
  try {
    export_node(static_cast<ExportedStream*>(stream->private_data)->node, out);
    return 0;
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
}

}  // namespace

void export_arrow(ArrowNode node, ArrowArrayStream* out) {
  out->private_data = new ExportedStream{std::move(node)};
  out->get_schema = export_from_stream<ArrowSchema>;
  out->get_next = [](ArrowArrayStream* self, ArrowArray* next) {
    *next = {};
    const bool has_ended = std::exchange(static_cast<ExportedStream*>(self->private_data)->has_ended, true);
    return has_ended ? 0 : export_from_stream(self, next);
  };
  out->get_last_error = [](ArrowArrayStream*) -> const char* { return nullptr; };
  out->release = [](ArrowArrayStream* self) {
    delete static_cast<ExportedStream*>(self->private_data);
    self->release = nullptr;
  };
}

}  // namespace tandem
