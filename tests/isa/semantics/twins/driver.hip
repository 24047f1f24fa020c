// driver HOST.so GFX WAVE_SIZE CODE_OBJECT...
// Runs each kernel of each code object beside its host twin, and prints "same NAME (OBJECT)" or where they first differ.
#include "case.h"

#include <cmath>
#include <cstring>
#include <dlfcn.h>
#include <random>

#undef __HIP__
#include "twin.h"

static std::mt19937_64 next(1);

template <class Bits> static Bits randomFloat(int fractionBits) {
  const int width = sizeof(Bits) * 8, bias = (1 << (width - fractionBits - 2)) - 1;
  const u64 all = (1ull << fractionBits) - 1;
  const u64 edges[] = {0, 0, 0, 1, u64(2 * bias), u64(2 * bias + 1)};
  const u64 fractions[] = {0, 0, 1, all, next() << (fractionBits - 3), next(), next(), next()};
  const u64 kind = next() % 8;
  const u64 exponent = kind == 0 ? edges[next() % 6] : kind < 3 ? next() % (2 * bias + 1) : bias - 4 + next() % 14;
  u64 fraction = (kind < 4 ? fractions[next() % 8] : next()) & all;
  if (exponent == u64(2 * bias + 1) && fraction) fraction |= 1ull << (fractionBits - 1);
  return Bits(next() << (width - 1) | exponent << fractionBits | fraction);
}

static void fill(Inputs &inputs) {
  for (u32 i = 0; i < INPUTS; i++) {
    const u64 edge = (1ull << (next() % 8 * 8 + 7 + next() % 2) % 64) - next() % 3;
    const u64 integers[] = {next() % 70, -(next() % 70), edge, next() >> next() % 64, next(), next(), next()};
    inputs.integers[i] = integers[next() % 7];
    inputs.doubles[i] = __builtin_bit_cast(f64, randomFloat<u64>(52));
    inputs.singles[i] = __builtin_bit_cast(f32, randomFloat<u32>(23));
    inputs.halves[i] = __builtin_bit_cast(f16, randomFloat<u16>(10));
  }
}

static void compare(const char *object, const char *name, const Results &got, const Results &wanted) {
  bool same = true;
  for (u32 slot = 0; slot < RESULTS; slot++)
    for (u32 i = 0; i < BLOCKS * THREADS; i++) {
      const u64 ours = got[i / THREADS][slot][i % THREADS], theirs = wanted[i / THREADS][slot][i % THREADS];
      if (ours == theirs) continue;
      std::printf("differs %s, result %u of thread %u: %llx, not %llx (%s)\n", name, slot, i, ours, theirs, object);
      same = false;
      break;
    }
  if (same) std::printf("same %s (%s)\n", name, object);
}

int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW);
  if (!library) return std::puts(dlerror()), 1;
  const Twin *first = *static_cast<const Twin **>(dlsym(library, "twins"));
  static Inputs inputs;
  static Results got, wanted;
  fill(inputs);
  struct {
    void *in, *out;
    Device device;
  } args{nullptr, nullptr, {u32(std::strtoul(argv[2], nullptr, 16)), u32(std::atoi(argv[3]))}};
  CHECK(hipMalloc(&args.in, sizeof inputs));
  CHECK(hipMalloc(&args.out, sizeof got));
  CHECK(hipMemcpy(args.in, &inputs, sizeof inputs, hipMemcpyHostToDevice));

  for (int object = 4; object < argc; object++) {
    hipModule_t module;
    CHECK(hipModuleLoad(&module, argv[object]));
    for (const Twin *twin = first; twin; twin = twin->next) {
      hipFunction_t kernel;
      // A kernel for an instruction that the target lacks is left out; the caller knows which to expect.
      if (hipModuleGetFunction(&kernel, module, twin->name) != hipSuccess) continue;
      void *pointers[] = {&args.in, &args.out, &args.device};
      CHECK(hipMemset(args.out, 0, sizeof got));
      CHECK(hipModuleLaunchKernel(kernel, BLOCKS, 1, 1, THREADS, 1, 1, 0, nullptr, pointers, nullptr));
      CHECK(hipMemcpy(got, args.out, sizeof got, hipMemcpyDeviceToHost));
      std::memset(wanted, 0, sizeof wanted);
      for (u32 block = 0; block < BLOCKS; block++) twin->run(inputs, wanted, args.device, block, got);
      compare(argv[object], twin->name, got, wanted);
      std::fflush(stdout);
    }
    CHECK(hipModuleUnload(module));
  }
}
