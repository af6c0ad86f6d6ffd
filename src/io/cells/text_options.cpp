#include "tandem/io/text_options.h"

#include "core/names.h"

namespace tandem {

DateOrder parse_date_order(std::string_view name) {
  return Names<DateOrder, 3>{"order of dates", {"dmy", "mdy", "ymd"}}.parse(name);
}

}  // namespace tandem
