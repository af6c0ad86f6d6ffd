#include "io/formats/library_signatures.h"

#include <algorithm>

#include "io/bytes/text.h"
#include "io/csv/lines.h"
#include "io/formats/file_format.h"

namespace tandem {
namespace {

using namespace std::string_view_literals;

bool has_bytes_at(std::string_view bytes, std::size_t at, std::string_view wanted) {
  return at <= bytes.size() && bytes.substr(at).starts_with(wanted);
}

// The signature comes first, or after a block of the user's own whose size is a power of two.
bool is_hdf5(std::string_view bytes) {
  if (has_bytes_at(bytes, 257, "ustar")) return false;  // A tar archive of such a file.
  for (std::size_t at = 0; at < bytes.size(); at = std::max<std::size_t>(512, 2 * at)) {
    if (has_bytes_at(bytes, at, "\x89HDF\r\n\x1a\n")) return true;
  }
  return false;
}

// Whether the directory at the end of a zip archive has an entry whose name starts so.
bool has_zip_entry(std::string_view zip, std::string_view name) {
  constexpr std::string_view entry = "PK\1\2";
  constexpr std::size_t name_offset = 46, most_directory_bytes = 1 << 20;
  const std::string_view end = zip.substr(zip.size() - std::min(zip.size(), most_directory_bytes));
  for (std::size_t at = end.find(entry); at != std::string_view::npos; at = end.find(entry, at + 1)) {
    if (has_bytes_at(end, at + name_offset, name)) return true;
  }
  return false;
}

// XML whose first element is VOTABLE, in any namespace.
bool is_votable(std::string_view text) {
  for (;;) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
    if (!take_prefix(text, "<")) return false;
    if (!text.starts_with('?') && !text.starts_with('!')) break;
    if (text.starts_with("!DOCTYPE VOTABLE")) return true;
    const std::string_view close = text.starts_with("!--") ? "-->" : ">";
    const std::size_t end = text.find(close);
    if (end == std::string_view::npos) return false;
    text.remove_prefix(end + close.size());
  }
  const std::string_view element = text.substr(0, text.find_first_of(" \t\r\n>"));
  return element == "VOTABLE" || element.ends_with(":VOTABLE");
}

// Keywords after backslashes, one to four lines of headings between bars, and then a row with a blank under the first bar.
bool is_ipac(std::string_view text) {
  Lines lines(text);
  std::string_view line = "\\";
  const auto next_line_of_table = [&] {
    const std::string_view next = lines.next().value_or("");
    return next.substr(0, next.find_last_not_of(" \t\r") + 1);
  };
  while (line.starts_with('\\')) line = next_line_of_table();
  const std::ptrdiff_t bars = std::ranges::count(line, '|');
  int headings = 0;
  for (; line.starts_with('|') && line.ends_with('|') && std::ranges::count(line, '|') == bars; ++headings) {
    if (headings == 4) return false;
    line = next_line_of_table();
  }
  return bars >= 2 && headings > 0 && line.starts_with(' ') && std::ranges::count(line, '|') < bars - 1;
}

}  // namespace

std::optional<LibraryFormat> library_format_of(std::string_view bytes, const TextOptions& options) {
  constexpr LibraryFormat excel{"excel", "an Excel workbook"};
  const FileFormat own = detect_format(bytes);
  if (own == FileFormat::npz) {
    if (has_zip_entry(bytes, "xl/workbook.")) return excel;
    if (!has_zip_entry(bytes, "content.xml")) return std::nullopt;
    return LibraryFormat{"excel", "an OpenDocument spreadsheet"};
  }
  if (own != FileFormat::text && own != FileFormat::libsvm) return std::nullopt;
  if (bytes.starts_with("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")) return excel;
  if (bytes.starts_with("PAR1\x15") || (bytes.starts_with("PAR1") && bytes.ends_with("\0PAR1"sv)))
    return parquet_format;
  if (bytes.starts_with("ARROW1\0\0"sv)) return LibraryFormat{"arrow", "an Arrow file"};
  if (bytes.starts_with("\xff\xff\xff\xff") && has_bytes_at(bytes, 7, "\0"sv))
    return LibraryFormat{"arrow", "an Arrow stream"};
  if (bytes.starts_with("LASF") && has_bytes_at(bytes, 24, "\1")) return LibraryFormat{"las", "a LAS file"};
  if (is_hdf5(bytes)) return LibraryFormat{"hdf5", "an HDF5 file"};
  std::string_view text = bytes.substr(0, 1 << 20);
  take_prefix(text, "\xef\xbb\xbf");
  if (is_votable(text)) return LibraryFormat{"votable", "a VOTable"};
  if (options.delimiter) return std::nullopt;
  if (text.starts_with("# %ECSV ")) return LibraryFormat{"ecsv", "an ECSV table"};
  return is_ipac(text) ? std::optional(LibraryFormat{"ipac", "an IPAC table"}) : std::nullopt;
}

}  // namespace tandem
