// Samples events and applies the cut. One thread handles one event.
#pragma once

#include "physics.h"
#include "tensor.h"

constexpr int kThreads = 256;

// Particles 0 and 1 are the beams, and 2 and 3 the products. A momentum is (E, px, py, pz).
constexpr size_t kParticles = 4, kComponents = 4, kProducts = 2;

__device__ void set_momentum(Slice<double, 1> momentum, double x, double y, double z) {
  momentum[0] = kBeamEnergy;
  momentum[1] = x;
  momentum[2] = y;
  momentum[3] = z;
}

__global__ void sample(uint64_t first_event, View<double, 3> momenta, View<int, 1> flavours, View<double, 1> weights) {
  const size_t i = thread_index();
  if (i >= momenta.size()) return;
  const uint64_t event = first_event + i;
  flavours[i] = flavour_of(event);
  const double beta = velocity(device_flavours[flavours[i]]);
  const double p = beta * kBeamEnergy, cos_theta = cos_theta_of(event), pt = p * sqrt(1 - cos_theta * cos_theta);
  const double px = pt * cos(phi_of(event)), py = pt * sin(phi_of(event)), pz = p * cos_theta;
  set_momentum(momenta[i][0], 0, 0, kBeamEnergy);
  set_momentum(momenta[i][1], 0, 0, -kBeamEnergy);
  set_momentum(momenta[i][2], px, py, pz);
  set_momentum(momenta[i][3], -px, -py, -pz);
  // The volume of phase space over the flux, and over the chance of this flavour.
  weights[i] = beta / (8 * M_PI) / (2 * kS) * kFlavourCount;
}

__global__ void transverse_momenta(View<double, 3> momenta, View<double, 2> observables) {
  const size_t i = thread_index();
  if (i >= momenta.size()) return;
  for (size_t product = 0; product < kProducts; ++product) {
    const Slice<double, 1> momentum = momenta[i][2 + product];
    observables[i][product] = hypot(momentum[1], momentum[2]);
  }
}

// An event has either one limit for all its observables or one for each.
__device__ double limit_for(double limit, size_t) { return limit; }
__device__ double limit_for(Slice<double, 1> limits, size_t observable) { return limits[observable]; }

template <int LimitRank>
__global__ void cut(View<double, 2> observables, View<double, LimitRank> min, View<double, LimitRank> max,
                    View<double, 1> weights) {
  const size_t i = thread_index();
  if (i >= observables.size()) return;
  for (size_t k = 0; k < observables[i].size(); ++k) {
    if (observables[i][k] < limit_for(min[i], k)) weights[i] = 0;
    if (observables[i][k] > limit_for(max[i], k)) weights[i] = 0;
  }
}
