#pragma once

namespace tandem {

// The values that a classifier's labels stand for. Files keep every label as text.
enum class LabelType { text, integer, boolean };

}  // namespace tandem
