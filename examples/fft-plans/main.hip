// Plans the same transforms on every GPU, runs them forward and back, and compares them with a direct sum on the host.
#include <complex>
#include <list>

#include "plan.h"

constexpr unsigned kBatch = 3;

static std::vector<float> make_signal(const Transform& transform, int device) {
  std::vector<float> signal(kBatch * transform.complex_length() * 2);
  for (size_t i = 0; i < signal.size(); ++i) signal[i] = std::sin(0.37 * i * i + device);
  return signal;
}

static std::vector<float> direct_transform(const Transform& transform, const std::vector<float>& signal) {
  const unsigned length = transform.length, outputs = transform.is_real ? length / 2 + 1 : length;
  std::vector<float> spectrum;
  for (size_t start = 0; start < kBatch * length; start += length) {
    for (unsigned k = 0; k < outputs; ++k) {
      std::complex<double> sum;
      for (size_t n = 0, i = start; n < length; ++n, ++i) {
        const std::complex<double> value(transform.is_real ? signal[i] : signal[2 * i],
                                         transform.is_real ? 0 : signal[2 * i + 1]);
        sum += value * std::polar(1.0, -2 * M_PI * (n * k % length) / length);
      }
      spectrum.insert(spectrum.end(), {float(sum.real()), float(sum.imag())});
    }
  }
  return spectrum;
}

// The root-mean-square error of actual / scale, relative to the expected values.
static double relative_error(const std::vector<float>& actual, const std::vector<float>& expected, double scale) {
  double error = 0, norm = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual[i] / scale - expected[i], 2);
    norm += std::pow(expected[i], 2);
  }
  return std::sqrt(error / norm);
}

// One GPU's trip from a signal to its spectrum and back.
struct RoundTrip {
  const int device = current_device();
  const std::vector<float> signal, expected_spectrum;
  const DeviceArray<float> input, spectrum, restored;
  const Plan forward, inverse;

  RoundTrip(PlanCache& cache, const Transform& transform)
      : signal(make_signal(transform, device)),
        expected_spectrum(direct_transform(transform, signal)),
        input(signal),
        spectrum(expected_spectrum.size()),
        restored(signal.size()),
        forward(cache, transform, kBatch),
        inverse(cache, {transform.length, transform.is_real, kInverse}, kBatch) {}
};

static void check_transform(PlanCache& cache, const Transform& transform) {
  const int devices = device_count();
  std::list<RoundTrip> trips;
  for (int device = 0; device < devices; ++device) {
    CHECK(hipSetDevice(device));
    trips.emplace_back(cache, transform);
  }
  const int tables = cache.tables_alive();
  const Plan twin(cache, transform, 1);
  if (cache.tables_alive() != tables) fail("an equal plan on the same GPU did not share its tables");

  for (const RoundTrip& trip : trips) {
    CHECK(hipSetDevice(trip.device));
    trip.forward.execute(trip.input.data(), trip.spectrum.data());
    trip.inverse.execute(trip.spectrum.data(), trip.restored.data());
  }

  double worst = 0;
  for (const RoundTrip& trip : trips) {
    CHECK(hipSetDevice(trip.device));
    for (double error : {relative_error(trip.spectrum.download(), trip.expected_spectrum, 1),
                         relative_error(trip.restored.download(), trip.signal, transform.length)}) {
      if (!(error < 1e-6)) fail("length %u on GPU %d: relative error %g", transform.length, trip.device, error);
      worst = std::max(worst, error);
    }
  }
  std::printf("%-7s length %3u, batch %u, forward and inverse on %d GPUs: relative error %.1e\n",
              transform.is_real ? "real" : "complex", transform.length, kBatch, devices, worst);
}

int main(int argc, char** argv) {
  choose_bug(argc, argv, {"wrong-device"});
  PlanCache cache;
  for (unsigned length : {32, 60, 512}) {
    check_transform(cache, {length, true, kForward});
    check_transform(cache, {length, false, kForward});
  }
  if (cache.tables_alive() != 0) fail("tables outlived their plans");
}
