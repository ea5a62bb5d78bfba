// Stochastic gradient descent on one chamber: its map, its positions and its labels.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "dbl/learn/chamber_loss.hpp"
#include "dbl/learn/chamber_map.hpp"
#include "dbl/random.hpp"

namespace dbl {

/// What all the chambers of one fit learn from.
struct ChamberData {
  Features features;
  FeatureParts parts;
  Truth truth;
  Span<const double> bends;
  Span<const float> weights;
};

/// The hyperparameters of one chamber. A rate is the typical length of a row's step.
struct ChamberRates {
  float map_rate = 0;
  float curve_rate = 0;  ///< see ChamberMap::descend()
  float shrinkage = 0;   ///< see ChamberMap::descend()
  float position_rate = 0;
  float label_rate = 0;
  /// The linear term is this multiple of its parameters, and so learns faster or slower.
  float linear_gain = 1;
  float dropout = 0;    ///< see ChamberMap::embed()
  float smoothing = 0;  ///< see LabelHead::judge()
  std::size_t batch_size = 32;
  std::size_t steps = 0;
  std::uint64_t seed = 0;
};

namespace detail {

/// The parameters of a chamber, in one block: the map, the positions and the labels.
class ChamberParameters {
 public:
  ChamberParameters(std::size_t features, const ChamberShape& shape)
      : rows_{features, shape.size, shape.size},
        widths_{round_up(shape.rank + shape.scores, simd::row_padding),
                round_up(shape.rank + 1, simd::row_padding),
                round_up(shape.label_width(), simd::row_padding)},
        values_(start(3), 0.0F) {}

  Parameters map() { return table(0); }
  Parameters positions() { return table(1); }
  Parameters labels() { return table(2); }

  /// Views of this stay valid.
  void assign(const ChamberParameters& other) {
    std::copy(other.values_.begin(), other.values_.end(), values_.begin());
  }

  void move_towards(const ChamberParameters& other, float share) {
    for (std::size_t i = 0; i < values_.size(); ++i)
      values_[i] += share * (other.values_[i] - values_[i]);
  }

 private:
  std::size_t start(std::size_t index) const {
    return index == 0 ? 0 : start(index - 1) + rows_[index - 1] * widths_[index - 1];
  }
  Parameters table(std::size_t index) {
    return {&values_[start(index)], rows_[index], widths_[index]};
  }

  std::array<std::size_t, 3> rows_;
  std::array<std::size_t, 3> widths_;
  simd::Buffer<float> values_;
};

}  // namespace detail

/// A view of a chamber that was trained before. The map is as ChamberTrainer::write_map() gives it.
struct TrainedChamber {
  DenseRows<float> map;
  DenseRows<float> positions;
  DenseRows<float> labels;
};

/// Trains one chamber on the calling thread.
class ChamberTrainer {
 public:
  /// The map starts from `first_map`, of features x rank; the representatives from some examples;
  /// and every label from `first_scores`.
  ChamberTrainer(const ChamberData& data, std::size_t size, const DenseRows<float>& first_map,
                 Span<const float> first_scores, const ChamberRates& rates,
                 Span<const std::int64_t> examples, simd::Level level = simd::active_level())
      : ChamberTrainer(data, size, first_map.columns, rates, examples, level) {
    copy_rows(first_map, current_.map());
    simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA { seat<decltype(isa)>(first_scores); });
  }

  /// Goes on from a chamber that was trained before.
  ChamberTrainer(const ChamberData& data, const TrainedChamber& start, const ChamberRates& rates,
                 Span<const std::int64_t> examples, simd::Level level = simd::active_level())
      : ChamberTrainer(data, start.positions.rows, start.positions.columns, rates, examples,
                       level) {
    detail::require(start.map.rows == data.features.columns &&
                        start.map.columns == shape_.rank + shape_.scores &&
                        start.labels.rows == shape_.size &&
                        start.labels.columns == shape_.label_width(),
                    "the chamber does not fit the examples");
    copy_rows(start.map, current_.map());
    copy_rows(start.positions, current_.positions());
    copy_rows(start.labels, current_.labels());
    for (std::size_t row = 0; row < start.map.rows; ++row) {
      for (std::size_t score = 0; score < shape_.scores; ++score)
        current_.map()[row][shape_.rank + score] /= rates_.linear_gain;
    }
    map_.adopt_curves();
  }
  ChamberTrainer(const ChamberTrainer&) = delete;
  ChamberTrainer& operator=(const ChamberTrainer&) = delete;

  const ChamberShape& shape() const { return shape_; }

  /// Takes the steps, or fewer if the loss on `checked` stops falling, and keeps a running mean of
  /// the iterates from when that loss was least. Then writes each checked loss and error.
  void train(Span<const std::int64_t> checked, float* losses, float* errors) {
    constexpr std::size_t rounds = 20, patience = 5, samples = 4;
    const std::size_t run = detail::divide_up(rates_.steps, rounds * samples);
    detail::ChamberParameters mean = current_;
    detail::ChamberParameters best = current_;
    double least = evaluate(best, checked, losses, errors);
    for (std::size_t sample = 1, best_round = 0; sample <= rounds * samples; ++sample) {
      for (std::size_t step = (sample - 1) * run; step < sample * run; ++step) {
        const auto done = static_cast<float>(step + 1);
        const float fall = 0.7F * done / static_cast<float>(run * rounds * samples);
        take_step(std::min(done / 20, 1.0F) * (1 - fall));
      }
      mean.move_towards(current_, std::min(7 / static_cast<float>(sample), 1.0F));
      if (sample % samples != 0) continue;
      const double loss = evaluate(mean, checked, losses, errors);
      if (loss < 1.002 * least) {  // a later mean is less noisy, so it wins a near tie
        least = std::min(least, loss);
        best.assign(mean);
        best_round = sample / samples;
      } else if (sample / samples >= best_round + patience) {
        break;
      }
    }
    current_.assign(best);
    evaluate(current_, checked, losses, errors);
  }

  /// Takes all the steps, at a speed that goes evenly from `start` to `end` times the rates.
  void descend(float start, float end) {
    for (std::size_t step = 0; step < rates_.steps; ++step)
      take_step(start +
                (end - start) * static_cast<float>(step) / static_cast<float>(rates_.steps));
  }

  /// Adds the gradient of some examples' weighted loss to the tables, and returns that loss.
  double differentiate(Span<const std::int64_t> examples) {
    double total = 0;
    simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA {
      using Isa = decltype(isa);
      use<Isa>(current_);
      for (std::size_t first = 0; first < examples.size(); first += tile_rows) {
        const auto some = examples.slice(first, std::min(tile_rows, examples.size() - first));
        forward<Isa>(some, true, [&](std::size_t slot, const detail::Judgement& judgement) {
          total += weights_[static_cast<std::size_t>(some[slot])] * judgement.loss;
        });
        backward<Isa>(some);
      }
      finish_gradients<Isa>();
    });
    return total;
  }

  /// Returns the map's, the positions' and the labels'.
  std::array<detail::Table*, 3> tables() { return {&map_.table(), &positions_, &labels_}; }

  /// Writes the map as a Committee reads it: a row of coordinates and linear term for each feature.
  void write_map(float* out) {
    const Parameters map = current_.map();
    simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA {
      const float* const values = map_.use<decltype(isa)>(map.values);
      for (std::size_t row = 0; row < map.rows; ++row) {
        for (std::size_t t = 0; t < shape_.rank + shape_.scores; ++t)
          *out++ = values[row * map.width + t] * (t < shape_.rank ? 1 : rates_.linear_gain);
      }
    });
  }

 private:
  static constexpr std::size_t tile_rows = 32;

  ChamberTrainer(const ChamberData& data, std::size_t size, std::size_t rank,
                 const ChamberRates& rates, Span<const std::int64_t> examples, simd::Level level)
      : level_(level),
        weights_(data.weights),
        rates_(rates),
        loss_(data.truth, data.bends),
        shape_{size, rank, loss_.scores(), loss_.is_regression()},
        current_(data.features.columns, shape_),
        map_(data.features, data.parts, current_.map(), tile_rows),
        positions_(current_.positions(), 1, nullptr, detail::ChamberMap::momentum),
        labels_(current_.labels(), 1, nullptr, detail::ChamberMap::momentum),
        chamber_(shape_),
        tile_(shape_, tile_rows),
        order_(examples.begin(), examples.end()),
        next_(order_.size()) {}

  static void copy_rows(const DenseRows<float>& rows, const Parameters& table) {
    for (std::size_t row = 0; row < rows.size(); ++row)
      std::copy(rows[row].begin(), rows[row].end(), table[row]);
  }

  template <class Isa>
  DBL_KERNEL void seat(Span<const float> first_scores) {
    map_.use<Isa>(current_.map().values);
    for (std::size_t j = 0; j < shape_.size; ++j) {
      map_.embed<Isa>(draw(1), 0, 0, images_.data());
      std::copy_n(images_.data(), shape_.rank, current_.positions()[j]);
      for (std::size_t score = 0; score < shape_.scores; ++score)
        current_.labels()[j][(score + 1) * shape_.terms() - 1] = first_scores[score];
    }
  }

  /// Returns the next examples in a random order, which starts afresh when too few are left.
  Span<const std::int64_t> draw(std::size_t wanted) {
    const std::size_t count = std::min(wanted, order_.size());
    if (next_ + count > order_.size()) {
      for (std::size_t i = order_.size(); i > 1; --i)
        std::swap(order_[i - 1], order_[random() % i]);
      next_ = 0;
    }
    return {&order_[std::exchange(next_, next_ + count)], count};
  }

  std::uint64_t random() { return detail::random_bits(rates_.seed, draws_++); }

  void take_step(float speed) {
    checkpoint();
    differentiate(draw(rates_.batch_size));
    simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA {
      using Isa = decltype(isa);
      for (detail::Table* const table : tables()) {
        table->measure<Isa>(table->part(0, 1));
        table->pool<Isa>();
      }
      const auto nothing = [](std::size_t /*row*/) {};
      map_.descend<Isa>(speed * rates_.map_rate, rates_.curve_rate, speed * rates_.shrinkage);
      positions_.descend<Isa>(positions_.part(0, 1), speed * rates_.position_rate, nothing);
      labels_.descend<Isa>(labels_.part(0, 1), speed * rates_.label_rate, nothing);
    });
  }

  /// Returns the weighted loss.
  double evaluate(detail::ChamberParameters& parameters, Span<const std::int64_t> examples,
                  float* losses, float* errors) {
    double total = 0;
    simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA {
      use<decltype(isa)>(parameters);
      for (std::size_t first = 0; first < examples.size(); first += tile_rows) {
        const auto some = examples.slice(first, std::min(tile_rows, examples.size() - first));
        forward<decltype(isa)>(some, false, [&](std::size_t slot, const detail::Judgement& found) {
          losses[first + slot] = found.loss;
          errors[first + slot] = found.error;
          total += weights_[static_cast<std::size_t>(some[slot])] * found.loss;
        });
      }
    });
    return total;
  }

  template <class Isa>
  DBL_KERNEL void use(detail::ChamberParameters& parameters) {
    map_.use<Isa>(parameters.map().values);
    chamber_.assign(parameters.positions(), parameters.labels());
  }

  /// Leaves the slopes of the loss in scores_, and calls report(slot, judgement) for each example.
  template <class Isa, class Report>
  DBL_KERNEL void forward(Span<const std::int64_t> examples, bool is_training,
                          const Report& report) {
    map_.embed<Isa>(examples, is_training ? rates_.dropout : 0, random(), images_.data());
    tile_.load(images_.data(), image_width_, examples.size(), shape_.rank);
    const std::size_t width = tile_.width;
    for (std::size_t score = 0; score < shape_.scores; ++score) {
      for (std::size_t slot = 0; slot < width; ++slot)
        scores_[score * width + slot] = rates_.linear_gain * image(slot)[shape_.rank + score];
    }
    chamber_.add_scores<Isa>(tile_, 1, scores_.data());
    for (std::size_t slot = 0; slot < examples.size(); ++slot) {
      const auto example = static_cast<std::size_t>(examples[slot]);
      report(slot, loss_.judge<Isa>(example, weights_[example], is_training ? rates_.smoothing : 0,
                                    &scores_[slot], width));
    }
    for (std::size_t score = 0; score < shape_.scores; ++score)
      std::fill_n(scores_.data() + score * width + examples.size(), width - examples.size(), 0.0F);
  }

  float* image(std::size_t slot) { return &images_[slot * image_width_]; }

  /// Adds the gradients by the map and by the Chamber's anchors and labels.
  template <class Isa>
  DBL_KERNEL void backward(Span<const std::int64_t> examples) {
    const std::size_t width = tile_.width;
    const std::size_t rank = shape_.rank;
    const std::size_t columns = shape_.label_width();
    for (std::size_t column = 0; column < columns; ++column) {
      const float* const slopes = &scores_[column / shape_.terms() * width];
      const float* const term = chamber_.term(tile_, column);
      for (std::size_t i = 0; i < width; ++i)
        by_pooled_[column * width + i] = slopes[i] * term[i] * tile_.scales[i];
    }
    add_products<Isa>(tile_.weights.data(), by_pooled_.data(), columns, labels_);
    simd::NarrowProduct{chamber_.labels(), columns, 1, columns, by_pooled_.data(), width,
                        by_square_.data()}
        .compute<Isa>(0, shape_.size);
    for (std::size_t i = 0; i < width; i += simd::lanes<float, Isa>) through_weights<Isa>(i);
    add_products<Isa>(by_square_.data(), tile_.points.data(), rank + 1, positions_);
    simd::NarrowProduct{chamber_.anchors(), 1,     rank + 1,        shape_.size,
                        by_square_.data(),  width, by_point_.data()}
        .compute<Isa>(0, rank);
    for (std::size_t t = 0; t < rank; ++t) {
      float* const slopes = &by_point_[t * width];
      for (std::size_t i = 0; i < width; ++i)
        slopes[i] += 2 * by_point_[rank * width + i] * tile_.points[t * width + i];
      for (std::size_t score = 0; score < shape_.scores && shape_.has_slopes; ++score) {
        const float* const pooled = &tile_.pooled[(score * (rank + 1) + t) * width];
        for (std::size_t i = 0; i < width; ++i) slopes[i] += scores_[score * width + i] * pooled[i];
      }
    }
    for (std::size_t slot = 0; slot < examples.size(); ++slot) {  // in place of the images
      for (std::size_t t = 0; t < rank; ++t) image(slot)[t] = by_point_[t * width + slot];
      for (std::size_t score = 0; score < shape_.scores; ++score)
        image(slot)[rank + score] = rates_.linear_gain * scores_[score * width + slot];
    }
    map_.gather<Isa>(examples, images_.data());
  }

  /// For one vector of examples, turns the slopes by the weights into those by the squared
  /// distances. Their sum goes to the last row of by_point_.
  template <class Isa>
  DBL_KERNEL void through_weights(std::size_t first) {
    using Floats = simd::Aligned<Isa>;
    const std::size_t width = tile_.width;
    simd::Vector<float, Isa> mean{};
    simd::Vector<float, Isa> sum{};
    for (std::size_t at = first; at < shape_.label_width() * width; at += width)
      mean += Floats::at(&tile_.pooled[at]) * Floats::at(&by_pooled_[at]);
    float* const slopes = by_square_.data();
    const float* const weights = tile_.weights.data();
    const float* const inverses = tile_.inverses.data();
    for (std::size_t at = first, end = shape_.size * width; at < end; at += width) {
      sum += Floats::at(slopes + at) = (mean - Floats::at(slopes + at)) * Floats::at(weights + at) *
                                       (4 * Floats::at(inverses + at));
    }
    Floats::at(&by_point_[shape_.rank * width + first]) = sum;
  }

  /// Adds left x right' to a table's gradient. Both have a column for each example.
  template <class Isa>
  DBL_KERNEL void add_products(const float* left, const float* right, std::size_t right_rows,
                               detail::Table& table) {
    const std::size_t width = tile_.width;
    const std::size_t stride = table.parameters().width;
    std::fill_n(transposed_.data(), width * stride, 0.0F);
    for (std::size_t row = 0; row < right_rows; ++row)
      for (std::size_t i = 0; i < width; ++i)
        transposed_[i * stride + row] = right[row * width + i];
    simd::NarrowProduct{left, width, 1, width, transposed_.data(), stride, product_.data()}
        .compute<Isa>(0, shape_.size);
    simd::add_multiple<Isa>(table.touch_all(), 1, product_.data(), shape_.size * stride);
  }

  /// Turns the gradients by the Chamber's forms into those by the parameters.
  template <class Isa>
  DBL_KERNEL void finish_gradients() {
    map_.finish_gradient<Isa>();
    const std::size_t rank = shape_.rank;
    for (std::size_t j = 0; j < shape_.size; ++j) {
      float* __restrict const by_position = positions_.touch(j);
      const float* const position = positions_.parameters()[j];
      const float total = std::exchange(by_position[rank], 0.0F);
      for (std::size_t t = 0; t < rank; ++t)
        by_position[t] = 2 * (total * position[t] - by_position[t]);
      for (std::size_t score = 0; score < shape_.scores && shape_.has_slopes; ++score) {
        float* __restrict const by_label = labels_.touch(j) + score * (rank + 1);
        const float* const slopes = labels_.parameters()[j] + score * (rank + 1);
        const float by_value = by_label[rank];
        for (std::size_t t = 0; t < rank; ++t) {
          by_label[t] -= by_value * position[t];
          by_position[t] -= by_value * slopes[t];
        }
      }
    }
  }

  static simd::Buffer<float> zeros(std::size_t rows, std::size_t columns) {
    return simd::Buffer<float>(rows * columns, 0.0F);
  }

  simd::Level level_;
  Span<const float> weights_;
  ChamberRates rates_;
  detail::ChamberLoss loss_;
  ChamberShape shape_;
  detail::ChamberParameters current_;
  detail::ChamberMap map_;
  detail::Table positions_;
  detail::Table labels_;
  detail::Chamber chamber_;
  detail::ChamberTile tile_;
  std::vector<std::int64_t> order_;
  std::size_t next_;
  std::uint64_t draws_ = 0;
  std::size_t image_width_ = current_.map().width;
  std::size_t widest_ = std::max(current_.positions().width, current_.labels().width);
  simd::Buffer<float> images_ = zeros(tile_rows, image_width_);
  simd::Buffer<float> scores_ = zeros(shape_.scores, tile_rows);
  simd::Buffer<float> by_pooled_ = zeros(shape_.label_width(), tile_rows);
  simd::Buffer<float> by_square_ = zeros(shape_.size, tile_rows);
  simd::Buffer<float> by_point_ = zeros(shape_.rank + 1, tile_rows);
  simd::Buffer<float> transposed_ = zeros(tile_rows, widest_);
  simd::Buffer<float> product_ = zeros(shape_.size, widest_);
};

}  // namespace dbl
