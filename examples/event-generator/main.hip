// Integrates a cross-section by Monte Carlo, and compares every event and the total with the analytic result.
#include "matrix_element.h"

constexpr size_t kBatches = 20, kBatchSize = 1000;  // Not a multiple of the block size.

static std::vector<double> generate_batch(uint64_t first_event, hipStream_t stream) {
  const size_t count = kBatchSize, blocks = ceil_div(count, kThreads);
  const Tensor<double> min_pt(kMinPt, stream);
  const Tensor<double> max_pt(kMaxPt, stream);
  const Tensor<double> momenta({count, kParticles, kComponents}, stream);
  const Tensor<double> observables({count, kProducts}, stream);
  const Tensor<double> weights({count}, stream);
  const Tensor<int> flavours({count}, stream);

  sample<<<blocks, kThreads, 0, stream>>>(first_event, momenta, flavours, weights);
  CHECK(hipGetLastError());
  transverse_momenta<<<blocks, kThreads, 0, stream>>>(momenta, observables);
  if (has_bug("out-of-bounds")) {
    // The bug: the limits are declared as vectors, so their views get a second stride that was never set.
    cut<2><<<blocks, kThreads, 0, stream>>>(observables, min_pt, max_pt, weights);
  } else {
    cut<1><<<blocks, kThreads, 0, stream>>>(observables, min_pt, max_pt, weights);
  }
  apply_matrix_elements(count, momenta, flavours, weights, stream);
  return weights.download();
}

int main(int argc, char** argv) {
  choose_bug(argc, argv, {"uninitialized", "out-of-bounds"});
  CHECK(hipMemcpyToSymbol(HIP_SYMBOL(device_flavours), kFlavours, sizeof(kFlavours)));
  hipStream_t stream;
  CHECK(hipStreamCreate(&stream));

  uint64_t events = 0, passed = 0;
  double sum = 0, sum_of_squares = 0;
  for (size_t batch = 0; batch < kBatches; ++batch) {
    for (double weight : generate_batch(events, stream)) {
      const double expected = analytic_weight(events);
      if (!(std::fabs(weight - expected) <= 1e-12 * expected))
        fail("event %lu weighs %.15g, not %.15g", events, weight, expected);
      ++events;
      passed += weight > 0;
      sum += weight;
      sum_of_squares += weight * weight;
    }
  }
  CHECK(hipStreamSynchronize(stream));
  CHECK(hipStreamDestroy(stream));

  const double mean = sum / events, error = std::sqrt((sum_of_squares / events - mean * mean) / events);
  const double analytic = analytic_cross_section(), unit = kPicobarnsPerInverseGeV2;
  std::printf("%lu of %lu events pass the cut\n", passed, events);
  std::printf("cross-section: %.2f +- %.2f pb, analytic: %.2f pb\n", mean * unit, error * unit, analytic * unit);
  if (!(std::fabs(mean - analytic) < 3 * error)) fail("they differ by more than three standard errors");
}
