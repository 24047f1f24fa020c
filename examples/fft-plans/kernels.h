// The kernels of a transform. In each, blockIdx.y is the place in the batch.
#pragma once

#include "../common/example.h"

struct Complex {
  float re, im;

  __device__ Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  __device__ Complex operator-(Complex other) const { return {re - other.re, im - other.im}; }
  __device__ Complex operator*(float factor) const { return {re * factor, im * factor}; }
  __device__ Complex operator*(Complex other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
  __device__ Complex conjugate() const { return {re, -im}; }
  __device__ Complex times_i() const { return {-im, re}; }
};

constexpr int kMaxRadix = 5;

// Merges groups of `radix` transforms of length `done` into transforms `radix` times as long.
struct Pass {
  unsigned radix, done;
  unsigned first_twiddle;
  Complex roots[kMaxRadix];  // The radix-th roots of unity, in the direction of the transform.
};

__global__ void stockham_pass(Pass pass, unsigned length, const Complex* twiddles, const Complex* in, Complex* out) {
  const unsigned butterflies = length / pass.radix, t = thread_index();
  if (t >= butterflies) return;
  in += blockIdx.y * length;
  out += blockIdx.y * length;

  const unsigned k = t % pass.done;
  Complex terms[kMaxRadix] = {in[t]};
  for (unsigned j = 1; j < pass.radix; ++j) {
    const Complex twiddle = twiddles[pass.first_twiddle + k * (pass.radix - 1) + j - 1];
    terms[j] = in[t + j * butterflies] * twiddle;
  }
  for (unsigned row = 0; row < pass.radix; ++row) {
    Complex sum = terms[0];
    for (unsigned j = 1; j < pass.radix; ++j) sum = sum + terms[j] * pass.roots[row * j % pass.radix];
    out[(t - k) * pass.radix + k + row * pass.done] = sum;
  }
}

// 2 * half real values, transformed as `half` complex ones, become the half + 1 values of their spectrum.
__global__ void unpack_spectrum(unsigned half, const Complex* twiddles, const Complex* packed, Complex* spectrum) {
  const unsigned k = thread_index();
  if (k > half) return;
  packed += blockIdx.y * half;
  const Complex a = packed[k % half], b = packed[(half - k) % half].conjugate();
  spectrum[blockIdx.y * (half + 1) + k] = (a + b - (twiddles[k] * (a - b)).times_i()) * 0.5f;
}

// The other way round.
__global__ void pack_spectrum(unsigned half, const Complex* twiddles, const Complex* spectrum, Complex* packed) {
  const unsigned k = thread_index();
  if (k >= half) return;
  spectrum += blockIdx.y * (half + 1);
  const Complex a = spectrum[k], b = spectrum[half - k].conjugate();
  packed[blockIdx.y * half + k] = a + b + (twiddles[k] * (a - b)).times_i();
}
