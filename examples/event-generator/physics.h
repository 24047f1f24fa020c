// An electron and a positron annihilate, through a photon, into a fermion and its antiparticle. Energies are in GeV.
#pragma once

#include <cmath>
#include <cstdint>

#include "../common/example.h"

constexpr double kAlpha = 1 / 137.036;
constexpr double kBeamEnergy = 10, kS = 4 * kBeamEnergy * kBeamEnergy;
constexpr double kMinPt = 3, kMaxPt = 9.5;  // The cut on the transverse momentum of both products.
constexpr double kPicobarnsPerInverseGeV2 = 3.893794e8;

struct Flavour {
  double mass;
  double coupling;  // The square of the charge, times the number of colours.
};

constexpr int kFlavourCount = 4;
// Muon, tau, charm, bottom.
constexpr Flavour kFlavours[kFlavourCount] = {{0.10566, 1}, {1.7769, 1}, {1.27, 4.0 / 3}, {4.18, 1.0 / 3}};

__constant__ Flavour device_flavours[kFlavourCount];

// Uniform in [0, 1) and a function of its arguments alone (SplitMix64), so the host can repeat any event.
constexpr double random_number(uint64_t event, int dimension) {
  uint64_t bits = (3 * event + dimension + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return ((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

constexpr int flavour_of(uint64_t event) { return int(random_number(event, 0) * kFlavourCount); }
constexpr double cos_theta_of(uint64_t event) { return 2 * random_number(event, 1) - 1; }
constexpr double phi_of(uint64_t event) { return 2 * M_PI * random_number(event, 2); }

__host__ __device__ inline double velocity(const Flavour& flavour) {
  return sqrt(1 - 4 * flavour.mass * flavour.mass / kS);
}

// The textbook result, in which no momenta appear: d(sigma)/d(cos theta) = scale * (constant + slope * cos^2 theta).
struct AngularDistribution {
  double beta, scale, constant, slope;

  explicit AngularDistribution(const Flavour& flavour)
      : beta(velocity(flavour)),
        scale(M_PI * kAlpha * kAlpha * flavour.coupling * beta / (2 * kS)),
        constant(2 - beta * beta),
        slope(beta * beta) {}

  // The cosine at which the products have this transverse momentum.
  double cosine_at(double pt) const { return std::sqrt(std::fmax(0, 1 - std::pow(pt / (beta * kBeamEnergy), 2))); }
  double integral_to(double cosine) const { return scale * (constant * cosine + slope * std::pow(cosine, 3) / 3); }
};

inline double analytic_weight(uint64_t event) {
  const AngularDistribution shape(kFlavours[flavour_of(event)]);
  const double cosine = std::fabs(cos_theta_of(event));
  if (cosine > shape.cosine_at(kMinPt) || cosine < shape.cosine_at(kMaxPt)) return 0;
  return 2 * kFlavourCount * shape.scale * (shape.constant + shape.slope * cosine * cosine);
}

inline double analytic_cross_section() {
  double sum = 0;
  for (const Flavour& flavour : kFlavours) {
    const AngularDistribution shape(flavour);
    sum += 2 * (shape.integral_to(shape.cosine_at(kMinPt)) - shape.integral_to(shape.cosine_at(kMaxPt)));
  }
  return sum;
}
