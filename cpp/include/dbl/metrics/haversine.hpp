// Great-circle distances between places on a sphere.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "dbl/metrics/rows.hpp"

namespace dbl {

/// The angle between two places, from 0 to pi. A place is a dense row of its latitude and its
/// longitude, in radians. All longitudes meet at a pole, and two that differ by 2 pi are the same.
class Haversine {
  static constexpr double pi = 3.14159265358979323846;

  /// A row, with the radius of its circle of latitude.
  struct Place {
    Place() = default;
    template <class T>
    explicit Place(Span<const T> row)
        : latitude(std::clamp<double>(row[0], -pi / 2, pi / 2)),
          longitude(row[1]),
          radius(std::abs(latitude) == pi / 2 ? 0 : std::cos(latitude)) {}

    double latitude = 0;
    double longitude = 0;
    double radius = 0;
  };

 public:
  /// False because a short distance across the date line has a large relative error. ImageSearch
  /// can still use a tree.
  static bool has_triangle_inequality() { return false; }
  static double rounding() { return 1; }

  /// Whether a row is in radians. The slack admits a pole that was rounded to float32.
  template <class T>
  static bool is_place(Span<const T> row) {
    constexpr double half_turn = pi * (1 + 1e-6);
    return row.size() == 2 && std::abs(row[0]) <= half_turn / 2 &&
           std::abs(row[1]) <= 2 * half_turn;
  }

  /// One place.
  class Query {
   public:
    explicit Query(const Haversine& /*metric*/) {}

    template <class T>
    void prepare(Span<const T> row) {
      from_ = Place(row);
    }

    template <class T>
    double distance(Span<const T> row, double /*bound*/) const {
      const Place to(row);
      const double across = std::remainder(from_.longitude - to.longitude, 2 * pi) / 2;
      const auto squared_half_chord = [&](double along, double sideways) {
        return detail::unfused(along * along) +
               detail::unfused(from_.radius * to.radius * (sideways * sideways));
      };
      const double near =
          squared_half_chord(std::sin((from_.latitude - to.latitude) / 2), std::sin(across));
      if (near <= 0.5) return 2 * std::asin(std::sqrt(near));
      // The arcsine loses half its digits near 1, so a far place is measured from its antipode.
      const double far =
          squared_half_chord(std::sin((from_.latitude + to.latitude) / 2), std::cos(across));
      return 2 * std::acos(std::sqrt(far));
    }

   private:
    Place from_;
  };

  /// The map of ImageSearch, to the unit sphere in three dimensions.
  class Map {
   public:
    using Value = double;

    explicit Map(const Haversine& /*metric*/) {}

    static std::size_t columns() { return 3; }

    template <class T>
    static void set_origin(Span<const T> /*row*/) {}

    /// Images and distances take a dozen steps on numbers up to 4 pi, each off by a unit or less
    /// in the last place.
    template <class T>
    static double write(Span<const T> row, double* image) {
      const Place place(row);
      image[0] = place.radius * std::cos(place.longitude);
      image[1] = place.radius * std::sin(place.longitude);
      image[2] = std::sin(place.latitude);
      return 128 * epsilon;
    }

    static double reach(double distance, double blur) {
      return (distance < pi ? 2 * std::sin(distance / 2) : 2) + blur;
    }
  };
};

}  // namespace dbl
