#include "tandem/optim/objective.h"

#include "core/names.h"
#include "tandem/matrix/operations.h"

namespace tandem {

constexpr Names<CurvatureForm, 3> form_names{"form of the product", {"auto", "stored", "matrix_free"}};

std::string_view to_string(CurvatureForm form) { return form_names[form]; }
CurvatureForm parse_curvature_form(std::string_view name) { return form_names.parse(name); }

double value_of(Objective& objective, const Matrix& weights) { return column_sums(objective.loss(weights)).at(0, 0); }

Matrix gradient_of(Objective& objective, const Matrix& weights) {
  return column_sums(objective.evaluate(weights).gradient);
}

}  // namespace tandem
