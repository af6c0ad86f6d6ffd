// A folder of image files, which one of the FormatLibraries reads.

#include "io/formats.h"
#include "io/storage/text_column.h"

namespace tandem {
namespace {

std::unique_ptr<TableStorage> read_images_with(const std::filesystem::path& folder, Index least_channels) {
  const std::string source = folder.string();
  const auto read = std::make_shared<const LibraryImages>(
      libraries_for(image_folder_format, source + " is a folder, and reading its images")
          .read_images(folder, least_channels));
  std::unique_ptr<TableStorage> storage = store_library_array(read->pixels, source);
  storage->format = "folder of images, " + storage->format;
  const auto texts = [read, source](std::vector<std::string> LibraryImages::* list, const char* name) {
    return [=] {
      std::unique_ptr<TableStorage> column = store_texts((*read).*list, name);
      column->source = source;
      return column;
    };
  };
  if (!read->labels.empty()) storage->read_labels = texts(&LibraryImages::labels, "label");
  storage->read_files = texts(&LibraryImages::files, "file");
  // The images at hand may all happen to be grey or opaque, though those of a model's training were not.
  const Index pixels = read->pixels.shape[1] * read->pixels.shape[2];
  storage->read_resized = [folder, pixels, cols = storage->cols](Index count) {
    constexpr Index most_channels = 4;
    const bool has_more_channels = count > cols && count % pixels == 0 && count / pixels <= most_channels;
    return has_more_channels ? read_images_with(folder, count / pixels) : nullptr;
  };
  return storage;
}

}  // namespace

std::unique_ptr<TableStorage> read_image_folder(const std::filesystem::path& folder) {
  return read_images_with(folder, 1);
}

}  // namespace tandem
