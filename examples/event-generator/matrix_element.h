// Multiplies each event's weight by its matrix element, which is computed on whole blocks of events.
#pragma once

#include "phase_space.h"

struct Momentum {
  double e, x, y, z;
};

__device__ double dot(const Momentum& a, const Momentum& b) { return a.e * b.e - a.x * b.x - a.y * b.y - a.z * b.z; }

// The threads that pad the batch to whole blocks repeat event 0.
__global__ void copy_inputs(View<double, 3> momenta, View<int, 1> flavours, View<Momentum, 2> padded_momenta,
                            View<int, 1> padded_flavours, bool skips_padding) {
  const size_t i = thread_index();
  const bool is_padding = i >= momenta.size();
  if (is_padding && skips_padding) return;  // The bug: their results are thrown away, so they seem to need no inputs.
  const size_t event = is_padding ? 0 : i;
  padded_flavours[i] = flavours[event];
  for (size_t particle = 0; particle < kParticles; ++particle) {
    const Slice<double, 1> p = momenta[event][particle];
    padded_momenta[i][particle] = {p[0], p[1], p[2], p[3]};
  }
}

// The squared amplitude, averaged over the beams' spins and summed over the products' spins and colours.
__global__ void matrix_element(View<Momentum, 2> momenta, View<int, 1> flavours, View<double, 1> results) {
  const size_t i = thread_index();
  const Flavour flavour = device_flavours[flavours[i]];
  const Slice<Momentum, 1> p = momenta[i];
  const double e2 = 4 * M_PI * kAlpha, s = 2 * dot(p[0], p[1]);
  const double traces = dot(p[0], p[2]) * dot(p[1], p[3]) + dot(p[0], p[3]) * dot(p[1], p[2]) +
                        flavour.mass * flavour.mass * dot(p[0], p[1]);
  results[i] = 8 * e2 * e2 * flavour.coupling * traces / (s * s);
}

__global__ void multiply(View<double, 1> weights, View<double, 1> factors) {
  const size_t i = thread_index();
  if (i < weights.size()) weights[i] *= factors[i];
}

inline void apply_matrix_elements(size_t count, const Tensor<double>& momenta, const Tensor<int>& flavours,
                                  const Tensor<double>& weights, hipStream_t stream) {
  const size_t padded = round_up(count, kThreads), blocks = padded / kThreads;
  const Tensor<Momentum> padded_momenta({padded, kParticles}, stream);
  const Tensor<int> padded_flavours({padded}, stream);
  const Tensor<double> results({padded}, stream);
  copy_inputs<<<blocks, kThreads, 0, stream>>>(momenta, flavours, padded_momenta, padded_flavours,
                                               has_bug("uninitialized"));
  matrix_element<<<blocks, kThreads, 0, stream>>>(padded_momenta, padded_flavours, results);
  multiply<<<blocks, kThreads, 0, stream>>>(weights, results);
  CHECK(hipGetLastError());
}
