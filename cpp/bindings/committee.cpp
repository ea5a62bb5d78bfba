// Committees: their predictions, and the training of their chambers.
#include "dbl/learn/chamber_trainer.hpp"
#include "examples.hpp"
#include "records.hpp"

namespace dbl::bindings {
namespace {

/// Features; the parts' offsets and penalties; the features' heights and tails; the objective, the
/// truth and its width; the bends; the examples' weights; and the scores that labels start from.
using DataArrays =
    std::tuple<FeatureArrays, Array<std::int64_t>, Array<float>, Array<float>, Array<float>,
               Objective, py::object, std::size_t, Array<double>, Array<float>, Array<float>>;
/// A chamber's size, first map and rates, and the examples to fit on and to check with.
using Job =
    std::tuple<std::size_t, Array<float>, ChamberRates, Array<std::int64_t>, Array<std::int64_t>>;

/// The arrays that one job fills.
struct Trained {
  std::vector<float> map, positions, labels, losses, errors;
};

std::vector<float> unpadded(const Parameters& table, std::size_t columns) {
  std::vector<float> values;
  for (std::size_t row = 0; row < table.rows; ++row)
    values.insert(values.end(), table[row], table[row] + columns);
  return values;
}

/// Returns a tuple of flat arrays for each job. The threads take the jobs in order.
py::list train_chambers(const DataArrays& arrays, const std::vector<Job>& jobs,
                        std::size_t threads) {
  const auto& [features, offsets, penalties, heights, tails, objective, truth, outputs, bends,
               weights, first_scores] = arrays;
  const ChamberData data{
      features_view(features),
      {vector_view(offsets), vector_view(penalties), vector_view(heights), vector_view(tails)},
      truth_view(objective, truth, outputs),
      vector_view(bends),
      vector_view(weights)};
  const Span<const float> scores = vector_view(first_scores);
  std::vector<Trained> results(jobs.size());
  released(threads, [&](const Execution& execution) {
    parallel_for(execution, jobs.size(), 1, [&](std::size_t i) {
      const auto& [size, first_map, rates, fit, check] = jobs[i];
      require(view(first_map).rows == data.features.columns, "the map does not fit the features");
      ChamberTrainer trainer(data, size, view(first_map), scores, rates, vector_view(fit));
      const ChamberShape& shape = trainer.shape();
      Trained& result = results[i];
      result.losses = result.errors = std::vector<float>(extent(check, 0));
      trainer.train(vector_view(check), result.losses.data(), result.errors.data());
      result.map.resize(data.features.columns * (shape.rank + shape.scores));
      trainer.write_map(result.map.data());
      result.positions = unpadded(trainer.tables()[1]->parameters(), shape.rank);
      result.labels = unpadded(trainer.tables()[2]->parameters(), shape.label_width());
    });
  });
  py::list tuples;
  for (auto& [map, positions, labels, losses, errors] : results) {
    tuples.append(py::make_tuple(adopted(map), adopted(positions), adopted(labels), adopted(losses),
                                 adopted(errors)));
  }
  return tuples;
}

Array<float> committee_scores(const py::dict& fields, const Array<float>& image_array,
                              std::size_t threads) {
  const Committee committee(to_record(fields));
  const DenseRows<float> images = view(image_array);
  require(images.columns == committee.image_width(), "the images do not fit the chambers");
  const std::size_t width = committee.scores();
  return filled<float>({images.size(), width}, threads,
                       [&](float* out, const Execution& execution) {
                         parallel_blocks(
                             execution, images.size(), Committee::tile_rows,
                             [&] { return Committee::Scratch(committee); },
                             [&](Committee::Scratch& scratch, std::size_t begin, std::size_t end) {
                               committee.score(images.slice(begin, end - begin), scratch);
                               for (std::size_t at = 0; at < (end - begin) * width; ++at)
                                 out[begin * width + at] = scratch.score(at / width, at % width);
                             });
                       });
}

}  // namespace

void bind_committee(py::module_& module) {
  py::class_<ChamberRates>(module, "ChamberRates")
      .def(py::init())
      .def_readwrite("map_rate", &ChamberRates::map_rate)
      .def_readwrite("curve_rate", &ChamberRates::curve_rate)
      .def_readwrite("shrinkage", &ChamberRates::shrinkage)
      .def_readwrite("position_rate", &ChamberRates::position_rate)
      .def_readwrite("label_rate", &ChamberRates::label_rate)
      .def_readwrite("linear_gain", &ChamberRates::linear_gain)
      .def_readwrite("dropout", &ChamberRates::dropout)
      .def_readwrite("smoothing", &ChamberRates::smoothing)
      .def_readwrite("batch_size", &ChamberRates::batch_size)
      .def_readwrite("steps", &ChamberRates::steps)
      .def_readwrite("seed", &ChamberRates::seed);
  py::class_<CommitteeModel>(module, "CommitteeModel")
      .def(py::init([](const py::dict& record) { return CommitteeModel(to_record(record)); }))
      .def("classify", &classify<CommitteeModel>)
      .def("values", &values<CommitteeModel>)
      .def("outputs", &CommitteeModel::outputs)
      .def("details", &details<CommitteeModel>);
  module.def("train_chambers", &train_chambers);
  module.def("committee_scores", &committee_scores);
}

}  // namespace dbl::bindings
