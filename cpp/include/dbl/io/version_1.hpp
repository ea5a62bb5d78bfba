// The migration of a predictor from format version 1, for the loaders in C++ and in Python.
#pragma once

#include <memory>
#include <string>

#include "dbl/record.hpp"

namespace dbl {

/// Takes an estimator's `type`, `n_features_in`, `geometry` and `labels`, and returns the record of
/// its Model. It reads no array, so their names may stand for them.
inline Record upgrade_predictor(const Record& estimator) {
  Record predictor = estimator.child("geometry");
  Record metric = predictor.child("metric");
  if (metric.text("type") == "Levenshtein") {
    metric.fields["normalized"] = metric.fields["transpositions"] = false;
    predictor.fields["metric"] = std::make_shared<const Record>(metric);
  }
  if (!predictor.is_null("embedding")) {
    Record scaling = predictor.child("embedding");
    Record embedding;
    embedding.fields["encoder"] = scaling.fields["limits"] = std::monostate();
    for (const char* key : {"factor", "variances"}) {
      embedding.fields[key] = scaling.fields[key];
      scaling.fields.erase(key);
    }
    embedding.fields["scaling"] = std::make_shared<const Record>(scaling);
    predictor.fields["embedding"] = std::make_shared<const Record>(embedding);
  }
  Record labels = estimator.child("labels");
  labels.fields["type"] =
      std::string(estimator.text("type") == "KNRRegressor" ? "targets" : "classes");
  predictor.fields["labels"] = std::make_shared<const Record>(labels);
  predictor.fields["n_columns"] = estimator.fields.at("n_features_in");
  predictor.fields["n_neighbors"] = predictor.fields["k"];
  predictor.fields.erase("k");
  return predictor;
}

}  // namespace dbl
