#include <pybind11/native_enum.h>

#include <optional>

#include "dbl/learn/trainer.hpp"
#include "examples.hpp"
#include "members.hpp"

namespace dbl::bindings {
namespace {

/// Features, the map, the positions, the stretch and the spacings.
using SpaceArrays = std::tuple<FeatureArrays, py::object, py::object, py::object, py::object>;

Parameters parameters_view(const py::object& object) {
  Array<float> array = exactly<float>(object);
  require(view(array).columns % simd::row_padding == 0, "the parameters are not padded");
  return {array.mutable_data(), extent(array, 0), extent(array, 1)};
}

Space space_view(const SpaceArrays& arrays) {
  const auto& [features, map, positions, stretch, spacings] = arrays;
  const Space space{features_view(features), parameters_view(map), parameters_view(positions),
                    parameters_view(stretch), exactly<float>(spacings).data()};
  const std::size_t width = space.positions.width;
  require(space.stretch.width == width && py::len(spacings) == space.positions.rows &&
              (space.map.rows == 0
                   ? space.features.stride() == width
                   : space.map.rows == space.features.columns && space.map.width == width),
          "the arrays of the space do not fit together");
  return space;
}

Csr scale_sparse(const py::object& rows, const Array<std::int64_t>& positions, std::size_t width,
                 const Array<std::int64_t>& columns, const Array<double>& centres,
                 const Array<double>& scales) {
  const SparseScaling scaling{vector_view(columns), vector_view(centres), vector_view(scales)};
  const AnyRows source = rows_view(rows, width);
  const Span<const std::int64_t> chosen = vector_view(positions);
  SparseMatrix scaled;
  released(1,
           [&](const Execution& execution) { scaling.apply(source, chosen, scaled, execution); });
  return copied(scaled);
}

Array<float> embed_examples(const FeatureArrays& arrays, const Array<std::int64_t>& examples,
                            const std::optional<Array<float>>& map, std::size_t rank,
                            std::size_t threads) {
  const Features features = features_view(arrays);
  const std::size_t width = detail::round_up(rank, simd::row_padding);
  require(map ? view(*map).rows == features.columns && view(*map).columns == width
              : features.stride() == width,
          "the map does not fit the features");
  const Span<const std::int64_t> chosen = vector_view(examples);
  const float* const factors = map ? map->data() : nullptr;
  return filled<float>({chosen.size(), rank}, threads, [&](float* out, const Execution& execution) {
    embed(features, chosen, factors, rank, out, execution);
  });
}

/// A trainer, with the arrays that it views.
class BoundTrainer {
 public:
  BoundTrainer(const py::object& labels, const py::object& classes, const py::object& sharpness,
               Objective objective, const py::object& truth, std::size_t outputs,
               std::optional<SpaceArrays> space, std::size_t k, std::size_t batch_size)
      : owners_(py::make_tuple(labels, classes, sharpness, truth)),
        space_(std::move(space)),
        k_(k),
        batch_size_(batch_size),
        trainer_({parameters_view(labels),
                  classes.is_none() ? nullptr : exactly<std::int32_t>(classes).data()},
                 parameters_view(sharpness), truth_view(objective, truth, outputs),
                 space_ ? std::optional(space_view(*space_)) : std::nullopt, k, batch_size) {}

  void train(const Array<std::int64_t>& examples, const Members& members, const StepRates& rates,
             float start, float end, std::size_t threads) {
    const Membership neighbours = neighbours_of(examples, members);
    const Span<const std::int64_t> chosen = vector_view(examples);
    released(threads, [&](const Execution& execution) {
      trainer_.train(chosen, neighbours, rates, start, end, execution);
    });
  }

  py::list gradients(const Array<std::int64_t>& examples, const Members& members,
                     const StepRates& rates) {
    require(extent(examples, 0) <= batch_size_, "the examples exceed one batch");
    trainer_.differentiate(vector_view(examples), neighbours_of(examples, members), rates);
    py::list result;
    for (const detail::Table* table : trainer_.tables()) {
      const Parameters& shape = table->parameters();
      result.append(Array<float>({shape.rows, shape.width}, table->gradient().data()));
    }
    return result;
  }

  py::tuple evaluate(const Array<std::int64_t>& examples, const Members& members, bool leave_out,
                     std::size_t threads) const {
    const Membership neighbours = neighbours_of(examples, members);
    const Span<const std::int64_t> chosen = vector_view(examples);
    auto losses = uninitialized<float>(chosen.size());
    auto errors = uninitialized<float>(chosen.size());
    Array<float> rises({chosen.size(), leave_out ? neighbours.k : 0});
    float* const losses_out = losses.mutable_data();
    float* const errors_out = errors.mutable_data();
    float* const rises_out = leave_out ? rises.mutable_data() : nullptr;
    released(threads, [&](const Execution& execution) {
      trainer_.evaluate(chosen, neighbours, losses_out, errors_out, rises_out, execution);
    });
    return py::make_tuple(losses, errors, rises);
  }

 private:
  Membership neighbours_of(const Array<std::int64_t>& examples, const Members& members) const {
    const Membership neighbours = membership_view(members);
    require(neighbours.rows == extent(examples, 0) && neighbours.k == k_,
            "the neighbours do not fit the examples");
    return neighbours;
  }

  py::tuple owners_;
  std::optional<SpaceArrays> space_;
  std::size_t k_;
  std::size_t batch_size_;
  Trainer trainer_;
};

}  // namespace

void bind_learn(py::module_& module) {
  py::native_enum<Objective>(module, "Objective", "enum.Enum")
      .value("cross_entropy", Objective::cross_entropy)
      .value("squared", Objective::squared)
      .value("absolute", Objective::absolute)
      .finalize();
  py::class_<StepRates>(module, "StepRates")
      .def(py::init())
      .def_readwrite("label_rate", &StepRates::label_rate)
      .def_readwrite("sharpness_rate", &StepRates::sharpness_rate)
      .def_readwrite("position_rate", &StepRates::position_rate)
      .def_readwrite("stretch_rate", &StepRates::stretch_rate)
      .def_readwrite("map_rate", &StepRates::map_rate)
      .def_readwrite("map_decay", &StepRates::map_decay)
      .def_readwrite("map_shrinkage", &StepRates::map_shrinkage)
      .def_readwrite("dropout", &StepRates::dropout)
      .def_readwrite("smoothing", &StepRates::smoothing)
      .def_readwrite("least_mean_square", &StepRates::least_mean_square)
      .def_readwrite("seed", &StepRates::seed);
  py::class_<BoundTrainer>(module, "Trainer")
      .def(py::init<py::object, py::object, py::object, Objective, py::object, std::size_t,
                    std::optional<SpaceArrays>, std::size_t, std::size_t>())
      .def("train", &BoundTrainer::train)
      .def("gradients", &BoundTrainer::gradients)
      .def("evaluate", &BoundTrainer::evaluate);
  module.attr("row_padding") = simd::row_padding;
  module.def("scale_sparse", &scale_sparse);
  module.def("embed", &embed_examples);
}

}  // namespace dbl::bindings
