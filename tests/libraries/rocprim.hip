// rocPRIM, compiled from Debian's headers, against the C++ standard library.
#include "device.h"

#include <algorithm>
#include <numeric>
#include <rocprim/rocprim.hpp>

// One partial block, a few blocks, and enough for the algorithms that only large inputs get.
constexpr size_t SIZES[] = {77, 5003, 300007};

template <class T>
std::vector<T> randomValues(size_t count, int first, int limit) {
  std::vector<T> values(count);
  for (T& value : values) value = first + randomBelow(limit - first);
  return values;
}

// Each algorithm is called twice: for the size of its temporary storage, then to do the work.
#define RUN(algorithm, ...)                                                   \
  do {                                                                        \
    size_t bytes;                                                             \
    CHECK(rocprim::algorithm(nullptr, bytes, __VA_ARGS__));                   \
    CHECK(rocprim::algorithm(DeviceArray<char>(bytes), bytes, __VA_ARGS__)); \
  } while (0)

template <class T>
void radixSortKeys(size_t size) {
  auto keys = randomValues<T>(size, -1000000000, 1000000000);
  const DeviceArray<T> input(keys), output(size);
  RUN(radix_sort_keys, input.get(), output.get(), size);
  std::sort(keys.begin(), keys.end());
  EXPECT(output.read() == keys);
}

template <class Key, class Sort>
void sortPairs(size_t size, Sort sort) {
  const auto keys = randomValues<Key>(size, 0, 50000);
  std::vector<int> order(size);
  std::iota(order.begin(), order.end(), 0);
  const DeviceArray<Key> keysIn(keys), keysOut(size);
  const DeviceArray<int> orderIn(order), orderOut(size);
  sort(keysIn.get(), keysOut.get(), orderIn.get(), orderOut.get(), size);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] < keys[b]; });
  EXPECT(orderOut.read() == order);
  const auto sorted = keysOut.read();
  for (size_t at = 0; at < size; at++) EXPECT(sorted[at] == keys[order[at]]);
}

// Small whole numbers add up exactly in any order.
template <class T>
void scan(size_t size) {
  const auto values = randomValues<T>(size, -9, 10);
  std::vector<T> expected(size);
  const DeviceArray<T> input(values), inclusive(size), exclusive(size);
  RUN(inclusive_scan, input.get(), inclusive.get(), size, rocprim::plus<T>());
  std::inclusive_scan(values.begin(), values.end(), expected.begin());
  EXPECT(inclusive.read() == expected);
  RUN(exclusive_scan, input.get(), exclusive.get(), T(5), size, rocprim::plus<T>());
  std::exclusive_scan(values.begin(), values.end(), expected.begin(), T(5));
  EXPECT(exclusive.read() == expected);
}

template <class T>
void reduce(size_t size) {
  const auto values = randomValues<T>(size, -50, 51);
  const DeviceArray<T> input(values), sum(1), least(1);
  RUN(reduce, input.get(), sum.get(), T(3), size, rocprim::plus<T>());
  EXPECT(sum.read()[0] == std::accumulate(values.begin(), values.end(), T(3)));
  RUN(reduce, input.get(), least.get(), size, rocprim::minimum<T>());
  EXPECT(least.read()[0] == *std::min_element(values.begin(), values.end()));
}

struct IsOdd {
  __host__ __device__ bool operator()(int value) const { return value & 1; }
};

void selectIf(size_t size) {
  const auto values = randomValues<int>(size, 0, 1000);
  std::vector<int> expected;
  std::copy_if(values.begin(), values.end(), std::back_inserter(expected), IsOdd());
  const DeviceArray<int> input(values), output(size), count(1);
  RUN(select, input.get(), output.get(), count.get(), size, IsOdd());
  EXPECT(output.read(count.read()[0]) == expected);
}

void selectFlagged(size_t size) {
  const auto values = randomValues<double>(size, 0, 1000);
  const auto flags = randomValues<char>(size, 0, 2);
  std::vector<double> expected;
  for (size_t at = 0; at < size; at++)
    if (flags[at]) expected.push_back(values[at]);
  const DeviceArray<double> input(values), output(size);
  const DeviceArray<char> deviceFlags(flags);
  const DeviceArray<int> count(1);
  RUN(select, input.get(), deviceFlags.get(), output.get(), count.get(), size);
  EXPECT(output.read(count.read()[0]) == expected);
}

void selectUnique(size_t size) {
  auto values = randomValues<int>(size, 0, 3);
  const DeviceArray<int> input(values), output(size), count(1);
  RUN(unique, input.get(), output.get(), count.get(), size);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  EXPECT(output.read(count.read()[0]) == values);
}

// A few bins are counted in LDS, and many in global memory.
void histogram(size_t size) {
  for (int bins : {50, 5000}) {
    const auto samples = randomValues<int>(size, -20, 4 * bins + 20);
    std::vector<int> expected(bins), edges(bins + 1);
    for (int sample : samples)
      if (sample >= 0 && sample < 4 * bins) expected[sample / 4]++;
    for (int edge = 0; edge <= bins; edge++) edges[edge] = 4 * edge;
    const DeviceArray<int> input(samples), deviceEdges(edges), even(bins), ranged(bins);
    RUN(histogram_even, input.get(), size, even.get(), bins + 1, 0, 4 * bins);
    EXPECT(even.read() == expected);
    RUN(histogram_range, input.get(), size, ranged.get(), bins + 1, deviceEdges.get());
    EXPECT(ranged.read() == expected);
  }
}

int main(int argc, char** argv) {
  Scenarios scenarios;
  auto add = [&](const char* name, std::function<void(size_t)> scenario) {
    scenarios[name] = [=] {
      for (size_t size : SIZES) scenario(size);
    };
  };
  add("sort-radix-keys/int", radixSortKeys<int>);
  add("sort-radix-keys/double", radixSortKeys<double>);
  add("sort-radix-pairs", [](size_t size) { sortPairs<unsigned short>(size, [](auto... all) { RUN(radix_sort_pairs, all...); }); });
  add("sort-merge-pairs", [](size_t size) { sortPairs<float>(size, [](auto... all) { RUN(merge_sort, all...); }); });
  add("scan/int", scan<int>);
  add("scan/double", scan<double>);
  add("reduce/float", reduce<float>);
  add("reduce/long", reduce<long>);
  add("select/predicate", selectIf);
  add("select/flags", selectFlagged);
  add("select/unique", selectUnique);
  add("histogram", histogram);
  return runScenarios(argc, argv, scenarios);
}
