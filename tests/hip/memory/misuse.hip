// One misuse a scenario. A host call that is at fault ends in a comment with the scenario's name.
#include <sys/mman.h>

#include "../../../include/hipsan.h"
#include "../../support/memory-scenarios.h"

__device__ int first_variable[5], second_variable[5];

__global__ void read_variables(int* out, int index) {
  *out = first_variable[index] + second_variable[0];  // variable_overrun
}

static void store_now(int* to, long long index = 0) {
  store<<<1, 1>>>(to, index, 1);
  CHECK(hipDeviceSynchronize());
}

SCENARIO(far_index) {
  int *own = device_memory(10), *neighbour = device_memory(20);
  store_now(own, neighbour - own - (8 << 20));
}

SCENARIO(negative_index) { store_now(device_memory(10), -1); }
__global__ void read_word(const int* in, int* out) {
  out[threadIdx.x] = in[threadIdx.x];  // partial_word
}

__global__ void count_in_half(short* counts) {
  __hip_atomic_fetch_add(counts, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);  // half_past_end
}

static short* three_shorts() {
  short* shorts = device_memory<short>(3);
  CHECK(hipMemset(shorts, 0, 6));
  return shorts;
}

SCENARIO(partial_word) {
  read_word<<<1, 2>>>((int*)three_shorts(), device_memory(2));
  CHECK(hipDeviceSynchronize());
}

SCENARIO(half_past_end) {
  count_in_half<<<1, 1>>>(three_shorts() + 3);
  CHECK(hipDeviceSynchronize());
}

struct Shape {
  __host__ __device__ virtual int corners() const { return 4; }
};

__global__ void count_corners(const Shape* shape, int* out) {
  *out = shape->corners();  // host_virtual_table
}

SCENARIO(host_virtual_table) {
  Shape shape, *copy = device_memory<Shape>(1);
  CHECK(hipMemcpy(copy, &shape, sizeof(shape), hipMemcpyHostToDevice));
  count_corners<<<1, 1>>>(copy, device_memory(1));
  CHECK(hipDeviceSynchronize());
}

SCENARIO(null_pointer) { store_now(nullptr, 3); }
SCENARIO(garbage_pointer) { store_now(reinterpret_cast<int*>(0xdeadbeefdeadbee0)); }
SCENARIO(variable_overrun) {
  read_variables<<<1, 1>>>(device_memory(1), 5);
  CHECK(hipDeviceSynchronize());
}

SCENARIO(pageable_pointer) {
  int local;
  store_now(&local);
}

SCENARIO(after_unregister) {
  static int buffer[4];
  CHECK(hipHostRegister(buffer, sizeof(buffer), 0));
  CHECK(hipHostUnregister(buffer));
  store_now(buffer);
}

__global__ void load(int* out, const int* from) {
  *out = *from;  // unmapped_while_registered
}

SCENARIO(unmapped_while_registered) {
  // Far from where the next mapping will go.
  void* page = mmap(reinterpret_cast<void*>(1ll << 40), kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(hipHostRegister(page, kPage, 0));
  munmap(page, kPage);
  load<<<1, 1>>>(device_memory(1), static_cast<int*>(page));
  CHECK(hipDeviceSynchronize());
}

SCENARIO(after_reset) {
  int* values = device_memory(1);
  CHECK(hipDeviceReset());
  store_now(values);
}

SCENARIO(after_free_async) {
  int* values;
  CHECK(hipMallocAsync(reinterpret_cast<void**>(&values), 4, nullptr));
  store<<<1, 1>>>(values, 0, 1);
  CHECK(hipFreeAsync(values, nullptr));
  store_now(values);
}

SCENARIO(host_after_free) {
  int* pinned;
  CHECK(hipHostMalloc(&pinned, 4));
  CHECK(hipHostFree(pinned));
  *static_cast<volatile int*>(pinned) = 1;  // host_after_free
}

SCENARIO(opened_by_copy) {
  int* first = device_memory(1);
  store_now(first);
  CHECK(hipSetDevice(1));
  CHECK(hipMemcpy(device_memory(1), first, 4, hipMemcpyDeviceToDevice));
  store_now(first);
}

SCENARIO(peer_disabled) {
  int* first = device_memory(1);
  CHECK(hipSetDevice(1));
  CHECK(hipDeviceEnablePeerAccess(0, 0));
  store_now(first);
  CHECK(hipDeviceDisablePeerAccess(0));
  store_now(first);
}

SCENARIO(read_only_mapping) { store_now(map_page(reserve(kPage), new_handle(kPage), hipMemAccessFlagsProtRead)); }
SCENARIO(unmapped_reservation) { store_now(reserve(kPage)); }

SCENARIO(double_map) {
  int* values = map_page(reserve(kPage), new_handle(kPage));
  store_now(values);
  CHECK(hipMemMap(values, kPage, 0, new_handle(kPage), 0));  // double_map
  EXPECT(fetch(values) == 1);
}

SCENARIO(partial_unmap) {
  int* values = reserve(2 * kPage);
  CHECK(hipMemMap(values, 2 * kPage, 0, new_handle(2 * kPage), 0));
  EXPECT(hipMemUnmap(values, kPage) != hipSuccess);  // partial_unmap
}

SCENARIO(release_twice) {
  auto handle = new_handle(kPage);
  CHECK(hipMemRelease(handle));
  EXPECT(hipMemRelease(handle) != hipSuccess);  // release_twice
}

SCENARIO(create_for_other_device) {
  hipMemAllocationProp properties = properties_for(1);
  hipMemGenericAllocationHandle_t handle;
  CHECK(hipMemCreate(&handle, kPage, &properties, 0));  // create_for_other_device
}

SCENARIO(wrong_free_call) {
  CHECK(hipHostFree(device_memory(1)));  // wrong_free_call
}

SCENARIO(free_of_pinned) {
  int* pinned;
  CHECK(hipHostMalloc(&pinned, 4));
  CHECK(hipFree(pinned));  // free_of_pinned
}

SCENARIO(free_of_malloc) {
  EXPECT(hipFree(std::malloc(4)) == hipErrorInvalidValue);  // free_of_malloc
}

SCENARIO(rows_past_end) {
  EXPECT(hipMemset2D(device_memory(64), 64, 0, 8, 5) == hipErrorInvalidValue);  // rows_past_end
}

SCENARIO(symbol_past_end) {
  int value = 0;
  EXPECT(hipMemcpyToSymbol(HIP_SYMBOL(first_variable), &value, 4, 24) == hipErrorInvalidValue);  // symbol_past_end
}

SCENARIO(leaks) {
  int* values;
  for (int i = 0; i < 3; i++) CHECK(hipMalloc(&values, 100));  // leaks
  CHECK(hipFree(values));
}

// A caching allocator: 512-byte steps in one block, with the same buffer handed out again at once.
static int* cached(int* block, int step, size_t count) {
  hipsanMarkAllocated(block + 128 * step, count * sizeof(int));
  return block + 128 * step;
}

SCENARIO(cache_in_order) {
  int* block = device_memory(1024);
  for (int count : {64, 2, 100}) {
    int* values = cached(block, 1, count);
    store<<<1, count>>>(values, 0, count);
    hipsanMarkFreed(values);
  }
  EXPECT(fetch(cached(block, 1, 100) + 99) == 100);
}

SCENARIO(cache_overrun) {
  int* block = device_memory(1024);
  int* values = cached(block, 1, 100);
  cached(block, 2, 100);
  store_now(values, 127);
}

SCENARIO(cache_after_free) {
  int* block = device_memory(1024);
  cached(block, 0, 100);
  int* values = cached(block, 1, 10);
  store_now(values);
  hipsanMarkFreed(values);
  store_now(values);
}

SCENARIO(cache_copy_overrun) {
  CHECK(hipMemset(cached(device_memory(1024), 1, 10), 0, 44));  // cache_copy_overrun
}
