// The metrics that are a change of coordinates, against their formulas in long double.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.h"
#include "support/testing.h"
#include "tandem/neighbors/estimates.h"

namespace tandem {
namespace {

ON_EVERY_DEVICE(MetricsTest);

constexpr Index metric_cols = 3;
using Triple = std::array<long double, metric_cols>;

// Correlated columns of unlike spread, around `offset`.
Matrix skewed_rows(Index rows, std::uint64_t seed, Dtype dtype, double offset = 0) {
  Random random(seed);
  std::vector<double> values;
  for (Index row = 0; row < rows; ++row) {
    const double a = random.uniform();
    const double b = random.uniform();
    values.insert(values.end(), {offset + a, offset + 4 * b - 2 * a, offset + random.uniform() / 2 + b / 4});
  }
  return Matrix(rows, metric_cols, values).to(dtype);
}

std::vector<Triple> triples_of(const Matrix& rows) {
  const std::vector<double> values = rows.to_vector<double>();
  std::vector<Triple> triples(rows.rows());
  for (Index at = 0; at < rows.size(); ++at) triples[at / metric_cols][at % metric_cols] = values[at];
  return triples;
}

std::vector<double> plain_covariance(const std::vector<Triple>& rows) {
  Triple means = {};
  for (const Triple& row : rows) {
    for (Index col = 0; col < metric_cols; ++col) means[col] += row[col] / rows.size();
  }
  std::vector<double> covariance;
  for (Index i = 0; i < metric_cols; ++i) {
    for (Index j = 0; j < metric_cols; ++j) {
      long double sum = 0;
      for (const Triple& row : rows) sum += (row[i] - means[i]) * (row[j] - means[j]);
      covariance.push_back(static_cast<double>(sum / (rows.size() - 1)));
    }
  }
  return covariance;
}

// By cofactors.
std::vector<double> plain_inverse(const std::vector<double>& m) {
  const auto at = [&](Index i, Index j) -> long double { return m[i % 3 * 3 + j % 3]; };
  const auto cofactor = [&](Index i, Index j) {
    return at(i + 1, j + 1) * at(i + 2, j + 2) - at(i + 1, j + 2) * at(i + 2, j + 1);
  };
  const long double determinant = at(0, 0) * cofactor(0, 0) + at(0, 1) * cofactor(0, 1) + at(0, 2) * cofactor(0, 2);
  std::vector<double> inverse(9);
  for (Index i = 0; i < 9; ++i) inverse[i] = static_cast<double>(cofactor(i % 3, i / 3) / determinant);
  return inverse;
}

class MetricFormula {
 public:
  MetricFormula(IndexOptions options, const std::vector<Triple>& points) : o_(std::move(options)) {
    const std::vector<double> measured = plain_covariance(points);
    if (o_.column_weights.empty()) o_.column_weights = {1, 1, 1};
    if (o_.variances.empty()) o_.variances = {measured[0], measured[4], measured[8]};
    if (o_.inverse_covariance.empty())
      o_.inverse_covariance = plain_inverse(o_.covariance.empty() ? measured : o_.covariance);
  }

  double operator()(const Triple& x, const Triple& y) const {
    if (o_.metric == Metric::correlation) return correlation(x, y);
    long double sum = 0;
    for (Index i = 0; i < metric_cols; ++i) {
      long double gap = std::abs(x[i] - y[i]);
      if (!o_.box.empty() && o_.box[i] > 0) gap = std::abs(std::remainder(gap, o_.box[i]));
      if (std::ranges::count(o_.code_columns, i) > 0) gap = gap > 0 ? 1 : 0;
      if (o_.metric == Metric::mahalanobis) {
        for (Index j = 0; j < metric_cols; ++j) sum += (x[i] - y[i]) * o_.inverse_covariance[3 * i + j] * (x[j] - y[j]);
      } else if (o_.metric == Metric::seuclidean) {
        sum += gap * gap / o_.variances[i];
      } else {
        sum += o_.column_weights[i] * (o_.metric == Metric::manhattan ? gap : gap * gap);
      }
    }
    return static_cast<double>(o_.metric == Metric::manhattan || o_.metric == Metric::sqeuclidean ? sum
                                                                                                  : std::sqrt(sum));
  }

 private:
  static double correlation(Triple x, Triple y) {
    for (Triple* row : {&x, &y}) {
      const long double mean = std::accumulate(row->begin(), row->end(), 0.0L) / metric_cols;
      for (long double& value : *row) value -= mean;
    }
    const auto dot = [](const Triple& a, const Triple& b) {
      return std::inner_product(a.begin(), a.end(), b.begin(), 0.0L);
    };
    return static_cast<double>(1 - dot(x, y) / std::sqrt(dot(x, x) * dot(y, y)));
  }

  IndexOptions o_;
};

std::vector<IndexOptions> metric_settings() {
  const std::vector<double> matrix = {2, 0.5, 0, 0.5, 1, -0.25, 0, -0.25, 3};
  return {{.metric = Metric::sqeuclidean},
          {.metric = Metric::seuclidean},
          {.metric = Metric::seuclidean, .variances = {0.5, 3, 0.1}},
          {.metric = Metric::mahalanobis},
          {.metric = Metric::mahalanobis, .covariance = matrix},
          {.metric = Metric::mahalanobis, .inverse_covariance = matrix},
          {.metric = Metric::mahalanobis, .inverse_covariance = {1, 1, 0, 1, 1, 0, 0, 0, 2}},
          {.metric = Metric::correlation},
          {.column_weights = {3, 0.2, 0}},
          {.metric = Metric::sqeuclidean, .column_weights = {3, 0.2, 1}},
          {.metric = Metric::manhattan, .column_weights = {3, 0.2, 1}},
          {.box = {0.75, 2, 0}, .column_weights = {3, 0.2, 5}}};
}

std::pair<std::vector<Index>, std::vector<double>> bits_of_search(const NeighborIndex& index, const Matrix& queries) {
  const Neighbors found = index.search(queries, 6);
  return {found.indices.to_vector<Index>(), found.distances.to_vector<double>()};
}

// The distances are the k least by the formula, and are those of the rows that were found.
void expect_formula(const IndexOptions& options, const Matrix& points, const Matrix& queries, const Device& device,
                    double tolerance) {
  SCOPED_TRACE(to_string(options.metric));
  const std::vector<Triple> rows = triples_of(points);
  const MetricFormula formula(options, rows);
  const auto [found, distances] =
      bits_of_search(NeighborIndex(MatrixSource(points), device, options), queries.to(device));
  std::vector<double> least;
  std::vector<double> of_found;
  for (const Triple& query : triples_of(queries)) {
    std::vector<double> all(rows.size());
    std::ranges::transform(rows, all.begin(), [&](const Triple& row) { return formula(query, row); });
    for (Index rank = 0; rank < 6; ++rank) of_found.push_back(all[found[of_found.size()]]);
    std::ranges::sort(all);
    least.insert(least.end(), all.begin(), all.begin() + 6);
  }
  const Matrix column(std::ssize(distances), 1, distances);
  EXPECT_TRUE(is_close(column, least, tolerance));
  EXPECT_TRUE(is_close(column, of_found, tolerance));
}

TEST_P(MetricsTest, FollowTheirFormulasNearAndFarFromTheOrigin) {
  for (const double offset : {0.0, 1000.0}) {
    for (const IndexOptions& options : metric_settings()) {
      // Coordinates are below 8, so each of a distance's six is off by at most 2 epsilon.
      expect_formula(options, skewed_rows(1500, 1, dtype(), offset), skewed_rows(30, 2, dtype(), offset), device(),
                     12 * epsilon());
    }
  }
}

TEST_P(MetricsTest, WeighColumnsOfCodes) {
  const auto with_codes = [&](const Matrix& rows) {
    for (Index row = 0; row < rows.rows(); ++row) rows.set(row, 2, std::floor(900 * rows.at(row, 2)));
    return rows;
  };
  for (const double weight : {0.0, 0.03, 5.0}) {
    expect_formula({.code_columns = {2}, .column_weights = {1, 2, weight}}, with_codes(skewed_rows(600, 1, dtype())),
                   with_codes(skewed_rows(30, 2, dtype())), device(), 12 * epsilon());
  }
}

TEST_P(MetricsTest, GiveTheSameBitsByEveryAlgorithmAndFromTheirArrays) {
  const Matrix points = skewed_rows(700, 1, dtype(), 5);
  const Matrix queries = skewed_rows(30, 2, dtype(), 5);
  for (IndexOptions options : metric_settings()) {
    SCOPED_TRACE(to_string(options.metric));
    const NeighborIndex index(points, options);
    const auto expected = bits_of_search(index, queries);
    const NeighborIndex restored(index.arrays(), device());
    EXPECT_EQ(bits_of_search(restored, queries), expected);
    EXPECT_EQ(restored.options().column_weights, options.column_weights);
    EXPECT_EQ(restored.options().inverse_covariance, options.inverse_covariance);
    EXPECT_EQ(restored.search(*restored.own_rows(), 6).distances.to_vector<double>(),
              bits_of_search(index, points).second);

    // A radius is inclusive in the distances that are reported.
    const double radius = expected.second[4];
    ASSERT_LT(radius, expected.second[5]);
    EXPECT_EQ(restored.count_within(MatrixSource(queries), radius)[0], 5);

    options.algorithm = NeighborAlgorithm::brute;
    EXPECT_EQ(bits_of_search(NeighborIndex(points.to(device()), options), queries), expected);
    options.algorithm = NeighborAlgorithm::buffer_kd_tree;
    options.chunks = 3;
    EXPECT_EQ(bits_of_search(NeighborIndex(MatrixSource(points), device(), options), queries), expected);
  }
}

Matrix rows_times(const Matrix& rows, int exponent) {
  const Matrix scaled = rows.create();
  scaled.generate([&](Index row, Index col) { return std::ldexp(rows.at(row, col), exponent); });
  return scaled;
}

TEST_P(MetricsTest, FindTheSameRowsAtAnyMagnitude) {
  const Matrix points = skewed_rows(300, 1, dtype(), 3);
  const int far = dtype() == Dtype::float32 ? 90 : 800;
  for (const IndexOptions& options : metric_settings()) {
    if (!options.box.empty()) continue;
    const std::vector<Index> expected = bits_of_search(NeighborIndex(points, options), points).first;
    for (const int exponent : {-far, far}) {
      const Matrix scaled = rows_times(points, exponent);
      const auto search = [&] {
        return bits_of_search(NeighborIndex(MatrixSource(scaled), device(), options), scaled).first;
      };
      if (options.metric == Metric::sqeuclidean && exponent > 0) {
        EXPECT_TRUE(throws<DataError>(search, "distances overflow"));
      } else {
        EXPECT_EQ(search(), expected) << to_string(options.metric) << " at 2^" << exponent;
      }
    }
  }
}

TEST(Metrics, MeasureTheSameBitsInAnyOrderOfTheRows) {
  const Matrix points = skewed_rows(40'000, 1, Dtype::float64, 7);
  const Matrix reversed = points.create();
  reversed.generate([&](Index row, Index col) { return points.at(points.rows() - 1 - row, col); });
  for (const Metric metric : {Metric::seuclidean, Metric::mahalanobis}) {
    const IndexArrays one = NeighborIndex(points, {.metric = metric}).arrays();
    const IndexArrays other = NeighborIndex(reversed, {.metric = metric}).arrays();
    for (const char* name : {"metric_origin", "metric_factors"}) {
      EXPECT_EQ(one.tensors.at(name).to_vector<double>(), other.tensors.at(name).to_vector<double>());
    }
  }
}

TEST(Metrics, LeaveOutColumnsThatAreConstantButForRounding) {
  const Matrix points = skewed_rows(200, 1, Dtype::float64);
  const Matrix wider(200, 5, Dtype::float64);
  wider.generate([&](Index row, Index col) {
    return col == 0 ? 9 : col == 4 ? (row % 2 == 0 ? 0.3 : 0.1 + 0.2) : points.at(row, col - 1);
  });
  for (const Metric metric : {Metric::seuclidean, Metric::mahalanobis}) {
    EXPECT_EQ(bits_of_search(NeighborIndex(wider, {.metric = metric}), wider),
              bits_of_search(NeighborIndex(points, {.metric = metric}), points));
  }
}

TEST(Metrics, PutAConstantRowAtOneFromEveryRowUnderCorrelation) {
  const Matrix points(3, 3, std::vector{0.1, 0.1, 0.1, 1.0, 2.0, 4.0, 0.0, 0.0, 0.0});
  const Neighbors found = NeighborIndex(points, {.metric = Metric::correlation}).search(points, 3);
  EXPECT_TRUE(is_close(found.distances, {1, 1, 1, 0, 1, 1, 1, 1, 1}, 0x1p-52));
}

TEST_P(MetricsTest, KeepARowThatIsExactlyOnTheRadius) {
  const std::vector<double> weights = {2, 3, 7};
  Matrix points(400, metric_cols, dtype());
  points.generate([random = Random(1)](Index, Index) mutable { return static_cast<double>(random.below(6) + 100); });
  const std::vector<Triple> rows = triples_of(points);
  std::vector<Index> expected(rows.size());
  for (std::size_t pair = 0; pair < rows.size() * rows.size(); ++pair) {
    long double key = 0;
    for (Index col = 0; col < metric_cols; ++col) {
      key += weights[col] * std::pow(rows[pair / rows.size()][col] - rows[pair % rows.size()][col], 2);
    }
    expected[pair / rows.size()] += key <= 9 ? 1 : 0;
  }
  for (const auto& [metric, radius] : {std::pair{Metric::euclidean, 3.0}, {Metric::sqeuclidean, 9.0}}) {
    for (const std::optional<Index> chunks : {std::optional<Index>(), std::optional<Index>(2)}) {
      const NeighborIndex index(MatrixSource(points), device(),
                                {.metric = metric, .column_weights = weights, .chunks = chunks});
      EXPECT_EQ(index.count_within(MatrixSource(points), radius), expected);
      EXPECT_EQ(std::ranges::max(index.within(MatrixSource(points), radius).found.distances.to_vector<double>()),
                radius);
      const Neighbors found = index.search(points.row(0), expected[0] + 1, {.radius = radius});
      EXPECT_LE(found.distances.at(0, expected[0] - 1), radius);
      EXPECT_EQ(found.distances.at(0, expected[0]), HUGE_VAL);
    }
  }
}

TEST_P(MetricsTest, LetNoWildCellCostTheOtherRowsTheirDigits) {
  const Matrix clean = skewed_rows(500, 1, dtype());
  const IndexOptions options{.metric = Metric::mahalanobis, .covariance = plain_covariance(triples_of(clean))};
  const Matrix queries = skewed_rows(50, 2, dtype());
  const Neighbors expected = NeighborIndex(clean.slice(0, 400), options).search(queries, 3);
  for (const Index wild_rows : {1, 100}) {
    const Matrix points = clean.slice(0, 400 + wild_rows).clone();
    for (Index row = 400; row < points.rows(); ++row) points.set(row, 1, 1e15);
    const Neighbors found = NeighborIndex(MatrixSource(points), device(), options).search(queries, 3);
    EXPECT_EQ(found.indices.to_vector<Index>(), expected.indices.to_vector<Index>());
    EXPECT_TRUE(is_close(found.distances, expected.distances.to_vector<double>(), 8 * epsilon()));
  }
}

TEST(Metrics, RefuseAnInverseWhoseRoundingWouldDecideTheDistances) {
  const Matrix points = skewed_rows(500, 1, Dtype::float64);
  for (Index row = 0; row < points.rows(); ++row) points.set(row, 2, points.at(row, 0) + 4e-7 * points.at(row, 2));
  const IndexOptions options{.metric = Metric::mahalanobis,
                             .inverse_covariance = plain_inverse(plain_covariance(triples_of(points)))};
  EXPECT_TRUE(throws<OptionError>([&] { NeighborIndex(points, options); }, "ill-conditioned"));
}

TEST(Metrics, RoundFloat64QueriesOnlyOnceTheyAreCentred) {
  const NeighborIndex index(Matrix(2, 1, std::vector{1e6F, 1e6F + 1}), {.column_weights = {4}});
  const Neighbors found = index.search(Matrix(1, 1, std::vector{1e6 + 0.5 + 0x1p-20}), 2);
  EXPECT_EQ(found.indices.to_vector<Index>(), (std::vector<Index>{1, 0}));
  EXPECT_EQ(found.distances.to_vector<double>(), (std::vector{1 - 0x1p-19, 1 + 0x1p-19}));
}

TEST(Metrics, TakeRowsThatDifferByRoundingAsDuplicatesInAnOutlierFactor) {
  const Matrix twins = skewed_rows(60, 1, Dtype::float64, 1000);
  for (Index row = 1; row < 8; ++row) twins.copy_from(twins.row(0), {.at = row});
  const Matrix rounded = twins.clone();
  for (Index row = 0; row < 8; row += 2) rounded.set(row, 0, std::nextafter(twins.at(0, 0), 0.0));
  for (const Metric metric : {Metric::seuclidean, Metric::mahalanobis}) {
    const auto factors = [&](const Matrix& rows) {
      return find_outlier_factors(NeighborIndex(rows, {.metric = metric}), 5).factors;
    };
    EXPECT_TRUE(is_close(factors(rounded), factors(twins).to_vector<double>(), 1e-9));
  }
}

TEST(Metrics, RefuseWhatTheyCannotHonour) {
  using enum Metric;
  const Matrix points = skewed_rows(20, 1, Dtype::float32);
  const std::vector<double> identity = {1, 0, 0, 0, 1, 0, 0, 0, 1};
  const std::vector<std::pair<IndexOptions, std::string>> refusals = {
      {{.metric = chebyshev, .column_weights = {1, 1, 1}}, "not chebyshev"},
      {{.metric = cosine, .column_weights = {1, 1, 1}}, "not cosine"},
      {{.column_weights = {1, 1}}, "2 column weights for 3 columns"},
      {{.column_weights = {1, -1, 1}}, "0 or more, not -1"},
      {{.column_weights = {1, NAN, 1}}, "not nan"},
      {{.column_weights = {0, 0, 0}}, "every column weight is 0"},
      {{.column_weights = {1e90, 1, 1}}, "distances overflow float32"},
      {{.column_weights = {1e-90, 1e-90, 0}}, "too close together"},
      {{.box = {1}, .column_weights = {1e-90, 1, 1}}, "column 0 cannot have a period"},
      {{.variances = {1, 1, 1}}, "for seuclidean"},
      {{.metric = seuclidean, .variances = {1, 0, 1}}, "above 0"},
      {{.metric = seuclidean, .box = {1}}, "no periodic box"},
      {{.metric = correlation, .code_columns = {0}}, "not correlation"},
      {{.covariance = identity}, "for mahalanobis"},
      {{.metric = mahalanobis, .covariance = identity, .inverse_covariance = identity}, "either"},
      {{.metric = mahalanobis, .covariance = {1, 0, 0, 1}}, "need 3 x 3"},
      {{.metric = mahalanobis, .covariance = {1, 1, 0, 1, 1, 0, 0, 0, 1}}, "from column 1 on"},
      {{.metric = mahalanobis, .covariance = {1, 0.5, 0, 0, 1, 0, 0, 0, 1}}, "not symmetric"},
      {{.metric = mahalanobis, .inverse_covariance = {1, 2, 0, 2, 1, 0, 0, 0, 1}}, "not positive semidefinite"},
      {{.metric = mahalanobis, .inverse_covariance = {0, 1, 0, 1, 0, 0, 0, 0, 0}}, "not positive semidefinite"},
      {{.metric = mahalanobis, .inverse_covariance = {1, 0, 0, 0, -1e-6, 0, 0, 0, 1}}, "not positive semidefinite"},
      {{.metric = mahalanobis, .inverse_covariance = std::vector<double>(9)}, "all zeros"},
      {{.metric = mahalanobis, .inverse_covariance = std::vector<double>(9, HUGE_VAL)}, "must be finite"}};
  const auto refuses = [](const Matrix& rows, const IndexOptions& options, std::string_view message) {
    return throws<Error>([&] { NeighborIndex(rows, options).rows(); }, message);
  };
  for (const auto& [options, message] : refusals) EXPECT_TRUE(refuses(points, options, message)) << message;

  EXPECT_TRUE(refuses(points.slice(0, 1), {.metric = seuclidean}, "no column varies"));
  EXPECT_TRUE(refuses(points.slice(0, 3), {.metric = mahalanobis}, "more than 3 reference rows"));
  EXPECT_TRUE(refuses(points.reshape(60, 1), {.metric = correlation}, "at least 2 columns"));
  for (Index row = 0; row < points.rows(); ++row) points.set(row, 2, points.at(row, 0) - points.at(row, 1));
  EXPECT_TRUE(refuses(points, {.metric = mahalanobis}, "column 2 of the reference points is a linear function"));
  points.set(4, 1, NAN);
  EXPECT_TRUE(refuses(points, {.metric = seuclidean}, "row 4, column 1 of the reference points is NaN"));
}

TEST(Metrics, RefuseArraysWithUnsoundCoordinates) {
  const IndexArrays sound = NeighborIndex(skewed_rows(20, 1, Dtype::float64), {.metric = Metric::mahalanobis}).arrays();
  for (const Matrix& factors : {Matrix(1, 3, std::vector(3, 1.0)), Matrix(1, 9, std::vector(9, HUGE_VAL))}) {
    IndexArrays arrays = sound;
    arrays.tensors["metric_factors"] = factors;
    EXPECT_TRUE(throws<DataError>([&] { NeighborIndex(arrays, Device()).rows(); }, "metric_factors"));
  }
}

}  // namespace
}  // namespace tandem
