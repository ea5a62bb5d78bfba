// A model of several chambers, whose scores are averaged and added to a linear term.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "dbl/model/chamber_details.hpp"
#include "dbl/model/embedding.hpp"

namespace dbl {

/// The chambers. A row's image has the coordinates of each in turn, and then the linear term.
class Committee {
 public:
  static constexpr std::size_t tile_rows = 32;

  /// The memory that score() works in.
  struct Scratch {
    explicit Scratch(const Committee& committee)
        : tile(committee.largest_, tile_rows), scores(committee.scores() * tile_rows) {}

    float score(std::size_t row, std::size_t column) const {
      return scores[column * tile.width + row];
    }

    detail::ChamberTile tile;
    simd::Buffer<float> scores;
    detail::ChamberDetails details;
  };

  explicit Committee(const Record& record) {
    const auto positions = record.matrix<float>("positions", -1e6, 1e6);
    const auto labels = record.matrix<float>("labels", -1e9, 1e9);
    const auto offsets = record.offsets(positions.size());
    size_ = positions.size();
    record.require(size_ < (1 << 24), "the chambers are too large");  // floats number them
    largest_ = {0, positions.columns, 1, record.flag("has_slopes")};
    largest_.scores = labels.columns / largest_.terms();
    record.require(labels.size() == positions.size() && largest_.label_width() == labels.columns,
                   "the labels do not fit the positions");
    for (std::size_t i = 0; i + 1 < offsets.size(); ++i) {
      ChamberShape shape = largest_;
      shape.size = static_cast<std::size_t>(offsets[i + 1] - offsets[i]);
      record.require(shape.size > 0, "a chamber is empty");
      const auto first = static_cast<std::size_t>(offsets[i]);
      chambers_.emplace_back(shape).assign(positions.slice(first, shape.size),
                                           labels.slice(first, shape.size));
      largest_.size = std::max(largest_.size, shape.size);
    }
  }

  std::size_t size() const { return size_; }
  std::size_t scores() const { return largest_.scores; }
  std::size_t image_width() const { return chambers_.size() * largest_.rank + scores(); }

  /// Scores at most tile_rows images, into the scratch.
  void score(const DenseRows<float>& images, Scratch& scratch, const Details& details = {}) const {
    const std::size_t rank = largest_.rank;
    const std::size_t width = detail::round_up(images.size(), simd::row_padding);
    const bool has_details = details.scales != nullptr || details.k > 0;
    if (has_details) scratch.details.start(details, chambers_.size(), width);
    simd::run_lambda(level_, [&](auto isa) DBL_LAMBDA {
      std::fill_n(scratch.scores.data(), scores() * width, 0.0F);
      for (std::size_t i = 0; i < images.size(); ++i) {
        for (std::size_t column = 0; column < scores(); ++column)
          scratch.scores[column * width + i] = images[i][chambers_.size() * rank + column];
      }
      const float* coordinates = images.values;
      for (const detail::Chamber& chamber : chambers_) {
        scratch.tile.load(coordinates, images.columns, images.size(), rank);
        chamber.add_scores<decltype(isa)>(scratch.tile, 1 / static_cast<float>(chambers_.size()),
                                          scratch.scores.data());
        if (has_details) scratch.details.add<decltype(isa)>(scratch.tile, chamber.shape().size);
        coordinates += rank;
      }
    });
    if (has_details) scratch.details.finish(chambers_, images);
  }

 private:
  std::size_t size_;
  ChamberShape largest_;
  std::vector<detail::Chamber> chambers_;
  simd::Level level_ = simd::active_level();
};

/// The last step of a committee, from its scores to class probabilities or to outputs. It borrows
/// the arrays of its record.
class Link {
 public:
  Link(const Record& record, std::size_t scores) {
    if (record.text("type") == "classes") {
      outputs_ = record.count("n_classes");
      classes_ = record.vector<std::int64_t>("classes");
      record.require(classes_.size() == std::max<std::size_t>(scores, 2) &&
                         detail::ascends_below(classes_, outputs_),
                     "the classes do not fit the scores");
      has_one_score_ = scores == 1;
      return;
    }
    record.require(record.text("type") == "targets", "its type is unknown");
    outputs_ = scores;
    const auto per_output = [&](const char* key) {
      const Span<const double> values = record.vector<double>(key);
      record.require(values.size() == scores, "the outputs do not fit the scores");
      return values;
    };
    centres_ = per_output("centres");
    units_ = per_output("units");
    bends_ = per_output("bends");
    lowest_ = per_output("lowest");
    highest_ = per_output("highest");
    for (std::size_t t = 0; t < scores; ++t)
      record.require(units_[t] > 0 && lowest_[t] <= highest_[t], "the range is not one");
  }

  bool gives_classes() const { return !classes_.empty(); }
  std::size_t outputs() const { return outputs_; }

  /// Returns (exp(bend x score) - 1) / bend, which lets the effects on a skewed target multiply.
  static double bent(double score, double bend) {
    return bend == 0 ? score : std::expm1(std::min(bend * score, 20.0)) / bend;
  }

  /// Writes outputs() numbers, given score(column).
  template <class Score>
  void apply(const Score& score, double* out) const {
    if (gives_classes()) return take_softmax(score, out);
    for (std::size_t t = 0; t < outputs_; ++t) {
      const double value = centres_[t] + units_[t] * bent(score(t), bends_[t]);
      out[t] = std::clamp(value, lowest_[t], highest_[t]);
    }
  }

 private:
  /// Of two classes, the first may score 0. A class that is not listed is never predicted.
  template <class Score>
  void take_softmax(const Score& score, double* out) const {
    std::fill_n(out, outputs_, 0.0);
    double top = -infinity;
    for (std::size_t i = 0; i < classes_.size(); ++i) {
      const double value = !has_one_score_ ? score(i) : i == 0 ? 0 : score(0);
      top = std::max(top, out[classes_[i]] = value);
    }
    double total = 0;
    for (const std::int64_t label : classes_)  // no probability underflows to 0
      total += out[label] = std::exp(std::max(out[label] - top, -600.0));
    for (const std::int64_t label : classes_) out[label] /= total;
  }

  std::size_t outputs_ = 0;
  Span<const std::int64_t> classes_;
  bool has_one_score_ = false;
  Span<const double> centres_, units_, bends_, lowest_, highest_;
};

/// A learned map, a committee and its link. It is used as a Model is, and has the same promises.
class CommitteeModel {
 public:
  explicit CommitteeModel(const Record& record)
      : record_(record),
        columns_(record.is_null("n_columns") ? 0 : record.count("n_columns")),
        embedding_(record.child("embedding"), columns_),
        committee_(record.child("committee")),
        link_(record.child("link"), committee_.scores()) {
    record.require(embedding_.rank() == committee_.image_width(),
                   "the map does not fit the chambers");
  }

  const Record& record() const { return record_; }
  /// The number of representatives.
  std::size_t size() const { return committee_.size(); }
  bool is_classifier() const { return link_.gives_classes(); }
  std::size_t outputs() const { return link_.outputs(); }
  std::size_t columns() const { return columns_; }
  static bool allows_gaps() { return true; }

  /// Answers for sets of points on the calling thread. The model outlives it.
  class Cursor {
   public:
    explicit Cursor(const CommitteeModel& model)
        : model_(&model), scores_(model.committee_), chances_(model.outputs()) {}

    std::int64_t classify(const AnyPoints& point) {
      std::int64_t winner = 0;
      classify(point, &winner);
      return winner;
    }

    /// A tie goes to the lowest class.
    void classify(const AnyPoints& points, std::int64_t* out) {
      if (!model_->is_classifier()) throw std::logic_error("a regressor has no classes");
      score_each(points, {}, [&](std::size_t row, const auto& score) {
        model_->link_.apply(score, chances_.data());
        out[row] = std::max_element(chances_.begin(), chances_.end()) - chances_.begin();
      });
    }

    void values(const AnyPoints& points, double* out, const Details& details = {}) {
      details.require_fit(model_->size(), model_->size());
      score_each(points, details, [&](std::size_t row, const auto& score) {
        model_->link_.apply(score, out + row * model_->outputs());
      });
    }

   private:
    template <class Use>
    void score_each(const AnyPoints& points, const Details& details, const Use& use) {
      for (std::size_t first = 0; first < size_of(points); first += Committee::tile_rows) {
        const std::size_t count = std::min(Committee::tile_rows, size_of(points) - first);
        const AnyPoints some = slice_of(points, first, count);
        const Details wanted = details.from(first);
        model_->committee_.score(model_->embedding_.apply(some, images_, {1, {}}), scores_, wanted);
        wanted.copy_from(images_, count);
        for (std::size_t i = 0; i < count; ++i)
          use(first + i, [&](std::size_t column) -> double { return scores_.score(i, column); });
      }
    }

    const CommitteeModel* model_;
    Embedding::Scratch images_;
    Committee::Scratch scores_;
    std::vector<double> chances_;
  };

  void classify(const AnyPoints& points, std::int64_t* out, const Execution& execution = {}) const {
    in_blocks(points, execution, [&](Cursor& cursor, const AnyPoints& some, std::size_t first) {
      cursor.classify(some, out + first);
    });
  }

  void values(const AnyPoints& points, double* out, const Execution& execution = {},
              const Details& details = {}) const {
    in_blocks(points, execution, [&](Cursor& cursor, const AnyPoints& some, std::size_t first) {
      cursor.values(some, out + first * outputs(), details.from(first));
    });
  }

 private:
  template <class Use>
  void in_blocks(const AnyPoints& points, const Execution& execution, const Use& use) const {
    parallel_blocks(
        execution, size_of(points), 4 * Committee::tile_rows, [&] { return Cursor(*this); },
        [&](Cursor& cursor, std::size_t begin, std::size_t end) {
          use(cursor, slice_of(points, begin, end - begin), begin);
        });
  }

  Record record_;
  std::size_t columns_;
  Embedding embedding_;
  Committee committee_;
  Link link_;
};

}  // namespace dbl
