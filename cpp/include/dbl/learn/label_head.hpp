// The last layer of training: pool the labels of an example's neighbours, and judge the result.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "dbl/learn/table.hpp"

namespace dbl {

enum class Objective : std::uint8_t {
  cross_entropy,  ///< of the softmax of the pooled class scores
  squared,        ///< |h - y|^2
  absolute,       ///< |h - y|
};

/// A view of the examples' true classes or targets, with the loss that judges a prediction.
struct Truth {
  Objective objective = Objective::cross_entropy;
  /// The number of classes, or of outputs.
  std::size_t outputs = 0;
  /// Under cross entropy, each example has a row of class probabilities.
  SparseRows classes;
  /// Under the other objectives, the targets are a row-major matrix of examples x outputs.
  const float* targets = nullptr;
};

/// A row of class scores or of outputs for each representative.
struct LabelScores {
  Parameters values;
  /// It is null if column t is output t. With many classes it names the class of each value,
  /// ending a row early with -1. Such values are not negative, and other classes score 0.
  const std::int32_t* classes = nullptr;
};

namespace detail {

/// An example's neighbours, and the share of each.
struct Shares {
  const std::int64_t* representatives;
  const float* values;
  std::size_t count;

  std::size_t representative(std::size_t rank) const {
    return static_cast<std::size_t>(representatives[rank]);
  }
};

/// The loss of one prediction, and its error. The error equals the loss for targets. For classes
/// it is the squared error of the probabilities, which has no long tail.
struct Judgement {
  float loss = 0;
  float error = 0;
};

/// One thread's scratch for an example's loss. Call pool(), then judge(), then differentiate().
class LabelHead {
 public:
  LabelHead(const LabelScores& labels, const Truth& truth, std::size_t k)
      : labels_(labels),
        truth_(truth),
        width_(labels.values.width),
        pooled_(is_sparse() ? (k + 1) * width_ : width_),
        residual_(pooled_.size()),
        place_of_class_(is_sparse() ? truth.outputs : 0, absent),
        places_(is_sparse() ? k * width_ : 0) {}

  /// Returns how many floats apart two neighbours' slopes lie. Dense labels share one slope.
  static std::size_t slope_stride(const LabelScores& labels) {
    return labels.classes == nullptr ? 0 : labels.values.width;
  }

  template <class Isa>
  DBL_KERNEL void pool(const Shares& shares) {
    if (is_sparse()) place_classes(shares);
    count_ = is_sparse() ? present_.size() : truth_.outputs;
    std::fill_n(pooled_.data(), padded_count(), 0.0F);
    for (std::size_t rank = 0; rank < shares.count; ++rank)
      add_label<Isa>(pooled_.data(), shares.values[rank], shares, rank);
  }

  /// Judges the pooled labels. The true classes give up the share `smoothing`
  /// to all classes evenly; that shows in the slopes alone.
  template <class Isa>
  DBL_KERNEL Judgement judge(std::size_t example, float smoothing) {
    std::copy_n(pooled_.data(), padded_count(), residual_.data());
    return judge_residual<Isa>(example, smoothing);
  }

  /// Returns the loss if one neighbour's share went to the others.
  template <class Isa>
  DBL_KERNEL float loss_without(std::size_t example, const Shares& shares, std::size_t rank) {
    const float rest = 1 - shares.values[rank];
    std::copy_n(pooled_.data(), padded_count(), residual_.data());
    add_label<Isa>(residual_.data(), -shares.values[rank], shares, rank);
    simd::multiply<Isa>(residual_.data(), rest > 1e-4F ? 1 / rest : 0, padded_count());
    return judge_residual<Isa>(example, 0).loss;
  }

  /// Writes the loss's derivative by each share, and by each label if its share were 1.
  template <class Isa>
  DBL_KERNEL void differentiate(const Shares& shares, float* by_share, float* slopes) const {
    if (!is_sparse()) std::copy_n(residual_.data(), width_, slopes);
    for (std::size_t rank = 0; rank < shares.count; ++rank) {
      float* const slope = slopes + rank * slope_stride(labels_);
      if (is_sparse()) {
        const std::int32_t* const places = &places_[rank * width_];
        std::fill_n(slope, width_, 0.0F);
        for (std::size_t t = 0; t < width_ && places[t] != absent; ++t)
          slope[t] = residual_[static_cast<std::size_t>(places[t])];
      }
      by_share[rank] = simd::dot<Isa>(slope, labels_.values[shares.representative(rank)], width_);
    }
  }

 private:
  static constexpr std::int32_t absent = -1;

  bool is_sparse() const { return labels_.classes != nullptr; }
  std::size_t padded_count() const { return round_up(count_ + is_sparse(), simd::row_padding); }

  /// Numbers the classes that the neighbours score, so that no step takes time for the others.
  void place_classes(const Shares& shares) {
    std::int32_t* const place_of = place_of_class_.data();
    for (const std::int32_t label : present_) place_of[label] = absent;
    present_.clear();
    std::fill(places_.begin(), places_.end(), absent);
    for (std::size_t rank = 0; rank < shares.count; ++rank) {
      const std::int32_t* const classes = labels_.classes + shares.representative(rank) * width_;
      for (std::size_t t = 0; t < width_ && classes[t] != absent; ++t) {
        if (place_of[classes[t]] == absent) {
          place_of[classes[t]] = static_cast<std::int32_t>(present_.size());
          present_.push_back(classes[t]);
        }
        places_[rank * width_ + t] = place_of[classes[t]];
      }
    }
  }

  template <class Isa>
  DBL_KERNEL void add_label(float* sums, float factor, const Shares& shares,
                            std::size_t rank) const {
    const float* const scores = labels_.values[shares.representative(rank)];
    if (!is_sparse()) return simd::add_multiple<Isa>(sums, factor, scores, width_);
    const std::int32_t* const places = &places_[rank * width_];
    for (std::size_t t = 0; t < width_ && places[t] != absent; ++t)
      sums[places[t]] += factor * scores[t];
  }

  /// Turns the prediction in residual_ into the derivative of the loss by it.
  template <class Isa>
  DBL_KERNEL Judgement judge_residual(std::size_t example, float smoothing) {
    if (truth_.objective == Objective::cross_entropy)
      return judge_classes<Isa>(truth_.classes[example], smoothing);
    float* const residual = residual_.data();
    for (std::size_t t = 0; t < count_; ++t) residual[t] -= truth_.targets[example * count_ + t];
    const float square = simd::dot<Isa>(residual, residual, width_);
    if (truth_.objective == Objective::squared) {
      simd::multiply<Isa>(residual, 2, width_);
      return {square, square};
    }
    const float length = std::sqrt(square);
    simd::multiply<Isa>(residual, 1 / (length + 1e-6F), width_);
    return {length, length};
  }

  template <class Isa>
  DBL_KERNEL Judgement judge_classes(const SparseRow& truth, float smoothing) {
    float* const values = residual_.data();
    const std::size_t width = padded_count();
    Judgement judgement;
    for (std::size_t i = 0; i < truth.size(); ++i)
      judgement.loss -= static_cast<float>(truth.values[i]) * score_of(truth.columns[i]);
    std::fill(values + count_, values + width, simd::no_exponent);
    const auto unscored = static_cast<float>(truth_.outputs - count_);
    const float top = std::max(simd::greatest<Isa>(values, width), unscored > 0 ? 0 : values[0]);
    const float each_unscored = unscored > 0 ? std::exp(-top) : 0;
    const float total = simd::exponentiate<Isa>(values, top, width) + unscored * each_unscored;
    simd::multiply<Isa>(values, 1 / total, width);
    judgement.loss += top + std::log(total);

    const float background = each_unscored / total;
    judgement.error = unscored * background * background;
    for (std::size_t i = 0; i < truth.size(); ++i) {
      const auto wanted = static_cast<float>(truth.values[i]);
      const std::int64_t place = place_of(truth.columns[i]);
      if (place == absent) judgement.error += wanted * (wanted - 2 * background);
      if (place != absent) values[place] -= (1 - smoothing) * wanted;
    }
    judgement.error += simd::dot<Isa>(values, values, width);
    const float even = smoothing / static_cast<float>(truth_.outputs);
    for (std::size_t t = 0; t < count_; ++t) values[t] -= even;
    return judgement;
  }

  std::int64_t place_of(std::int64_t label) const {
    return is_sparse() ? place_of_class_[static_cast<std::size_t>(label)] : label;
  }

  float score_of(std::int64_t label) const {
    return place_of(label) == absent ? 0 : residual_[static_cast<std::size_t>(place_of(label))];
  }

  LabelScores labels_;
  Truth truth_;
  std::size_t width_;
  std::size_t count_ = 0;  // the number of outputs in pooled_ and residual_
  simd::Buffer<float> pooled_;
  simd::Buffer<float> residual_;
  std::vector<std::int32_t> place_of_class_;
  std::vector<std::int32_t> present_;
  std::vector<std::int32_t> places_;  // k x width
};

}  // namespace detail
}  // namespace dbl
