// Committees: their predictions, and the training of their chambers.
#include "dbl/learn/chamber_trainer.hpp"
#include "examples.hpp"
#include "records.hpp"

namespace dbl::bindings {
namespace {

/// Features; the parts' offsets and penalties; the features' heights and tails; the objective, the
/// truth and its width; the bends; and the examples' weights.
using DataArrays =
    std::tuple<FeatureArrays, Array<std::int64_t>, Array<float>, Array<float>, Array<float>,
               Objective, py::object, std::size_t, Array<double>, Array<float>>;
/// A chamber's size, first map and rates, and the examples to fit on and to check with.
using Job =
    std::tuple<std::size_t, Array<float>, ChamberRates, Array<std::int64_t>, Array<std::int64_t>>;
/// The map, the positions and the labels of a trained chamber, and the rates to go on with.
using FurtherJob = std::tuple<Array<float>, Array<float>, Array<float>, ChamberRates>;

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

ChamberData data_view(const DataArrays& arrays) {
  const auto& [features, offsets, penalties, heights, tails, objective, truth, outputs, bends,
               weights] = arrays;
  return {features_view(features),
          {vector_view(offsets), vector_view(penalties), vector_view(heights), vector_view(tails)},
          truth_view(objective, truth, outputs),
          vector_view(bends),
          vector_view(weights)};
}

void write_parameters(ChamberTrainer& trainer, Trained& result) {
  const ChamberShape& shape = trainer.shape();
  result.map.resize(trainer.tables()[0]->parameters().rows * (shape.rank + shape.scores));
  trainer.write_map(result.map.data());
  result.positions = unpadded(trainer.tables()[1]->parameters(), shape.rank);
  result.labels = unpadded(trainer.tables()[2]->parameters(), shape.label_width());
}

/// Returns a tuple of flat arrays for each job. The threads take the jobs in order.
template <class Work>
py::list run_jobs(std::size_t count, std::size_t threads, const Work& work) {
  std::vector<Trained> results(count);
  released(threads, [&](const Execution& execution) {
    parallel_for(execution, count, 1, [&](std::size_t i) { work(i, results[i]); });
  });
  py::list tuples;
  for (auto& [map, positions, labels, losses, errors] : results) {
    tuples.append(py::make_tuple(adopted(map), adopted(positions), adopted(labels), adopted(losses),
                                 adopted(errors)));
  }
  return tuples;
}

/// Every label starts from the first scores.
py::list train_chambers(const DataArrays& arrays, const Array<float>& first_scores,
                        const std::vector<Job>& jobs, std::size_t threads) {
  const ChamberData data = data_view(arrays);
  return run_jobs(jobs.size(), threads, [&](std::size_t i, Trained& result) {
    const auto& [size, first_map, rates, fit, check] = jobs[i];
    require(view(first_map).rows == data.features.columns, "the map does not fit the features");
    ChamberTrainer trainer(data, size, view(first_map), vector_view(first_scores), rates,
                           vector_view(fit));
    result.losses = result.errors = std::vector<float>(extent(check, 0));
    trainer.train(vector_view(check), result.losses.data(), result.errors.data());
    write_parameters(trainer, result);
  });
}

py::list continue_chambers(const DataArrays& arrays, const std::vector<FurtherJob>& jobs,
                           const Array<std::int64_t>& examples, float first_speed, float last_speed,
                           std::size_t threads) {
  const ChamberData data = data_view(arrays);
  return run_jobs(jobs.size(), threads, [&](std::size_t i, Trained& result) {
    const auto& [map, positions, labels, rates] = jobs[i];
    ChamberTrainer trainer(data, {view(map), view(positions), view(labels)}, rates,
                           vector_view(examples));
    trainer.descend(first_speed, last_speed);
    write_parameters(trainer, result);
  });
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
  module.def("continue_chambers", &continue_chambers);
  module.def("committee_scores", &committee_scores);
}

}  // namespace dbl::bindings
