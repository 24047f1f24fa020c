// rocrand FOLDER SEED COUNT DIMENSIONS: writes the output of each of rocRAND's generators to a file of its own.
#include <rocrand/rocrand.h>

#include "device.h"

int main(int, char** argv) {
  const std::string folder = argv[1];
  const unsigned long long seed = std::stoull(argv[2]);
  const size_t count = std::stoul(argv[3]);
  const unsigned dimensions = std::stoul(argv[4]);

  auto save = [&](const char* name, rocrand_rng_type type, auto element, auto generate) {
    rocrand_generator generator;
    CALL(rocrand_create_generator(&generator, type));
    if (type >= ROCRAND_RNG_QUASI_DEFAULT) CALL(rocrand_set_quasi_random_generator_dimensions(generator, dimensions));
    else CALL(rocrand_set_seed(generator, seed));
    DeviceArray<decltype(element)> output(count);
    CALL(generate(generator, output, count));
    FILE* file = std::fopen((folder + "/" + name).c_str(), "wb");
    EXPECT(std::fwrite(output.read().data(), sizeof element, count, file) == count && std::fclose(file) == 0);
    CALL(rocrand_destroy_generator(generator));
  };

  save("philox", ROCRAND_RNG_PSEUDO_PHILOX4_32_10, 0u, rocrand_generate);
  save("xorwow", ROCRAND_RNG_PSEUDO_XORWOW, 0u, rocrand_generate);
  save("mrg32k3a", ROCRAND_RNG_PSEUDO_MRG32K3A, 0u, rocrand_generate);
  save("sobol", ROCRAND_RNG_QUASI_SOBOL32, 0u, rocrand_generate);
  save("mtgp32", ROCRAND_RNG_PSEUDO_MTGP32, 0.0f, rocrand_generate_uniform);
  save("normal", ROCRAND_RNG_PSEUDO_PHILOX4_32_10, 0.0f, [](rocrand_generator generator, float* output, size_t count) {
    return rocrand_generate_normal(generator, output, count, 0, 1);
  });
  save("poisson", ROCRAND_RNG_PSEUDO_PHILOX4_32_10, 0u, [](rocrand_generator generator, unsigned* output, size_t count) {
    return rocrand_generate_poisson(generator, output, count, 10);
  });
}
