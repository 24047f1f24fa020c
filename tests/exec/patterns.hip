// Loads and stores of every size, in every space, with the address patterns and lane masks that have routines of their
// own. The host works out each byte's value, whether it is written, and whether it was touched.
#include <cstring>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "case.h"

constexpr int kLanes = 64, kOwnBytes = 36, kZone = kLanes * kOwnBytes, kSlot = 16;
enum Space { kGlobal, kShared, kFlat, kPrivate };
using Byte = unsigned char;
template <int words>
using Words = unsigned __attribute__((ext_vector_type(words)));

template <class T>
constexpr int kBytes = __is_same(T, Words<3>) ? 12 : sizeof(T);

// Each block has a zone of memory. A lane's offset is negative if it takes no part.
template <class T, Space space, bool stores>
__global__ void access(const int* offsets, Byte* zones, Byte* slots) {
  __shared__ unsigned shared[kZone / 4];
  unsigned own[kOwnBytes / 4];
  int lane = threadIdx.x, thread = blockIdx.x * kLanes + lane, offset = offsets[thread];
  unsigned* zone = (unsigned*)(zones + blockIdx.x * kZone);
  bool inShared = space == kShared || (space == kFlat && blockIdx.x % 2);
  for (int i = 0; i < kOwnBytes / 4; i++) {
    if (inShared) shared[i * kLanes + lane] = zone[i * kLanes + lane];
    if (space == kPrivate) own[i] = zone[lane * kOwnBytes / 4 + i];
  }
  __syncthreads();
  Byte* base = (Byte*)(space == kPrivate ? own : inShared ? shared : zone);
  if (space == kFlat) asm volatile("" : "+v"(base));
  if (offset >= 0) {
    T value;
    __builtin_memcpy(&value, stores ? slots + thread * kSlot : base + offset, kBytes<T>);
    if constexpr (stores) __builtin_memcpy(base + offset, &value, kBytes<T>);
    else if constexpr (sizeof(T) < 4) *(int*)(slots + thread * kSlot) = value;
    else __builtin_memcpy(slots + thread * kSlot, &value, kBytes<T>);
  }
  __syncthreads();
  for (int i = 0; stores && i < kOwnBytes / 4; i++) {
    if (inShared) zone[i * kLanes + lane] = shared[i * kLanes + lane];
    if (space == kPrivate) zone[lane * kOwnBytes / 4 + i] = own[i];
  }
}

__global__ void poke(Byte* bytes, const Byte* chosen, const Byte* values) {
  int i = blockIdx.x * kLanes + threadIdx.x;
  if (chosen[i]) bytes[i] = values[i];
}

__global__ void branch_on(const Byte* bytes, const Byte* written, int* sevens) {
  int i = blockIdx.x * kLanes + threadIdx.x;
  Byte byte = bytes[i];
  if (written[i] && byte == 7) atomicAdd(&sevens[0], 1);
  asm volatile("" ::: "memory");
  if (!written[i] && byte == 7) atomicAdd(&sevens[1], 1);  // unwritten
}

static std::mt19937 rng(1);
static std::vector<void*> allocations;
static long expected = 0;

static Byte* fresh(size_t bytes) {
  CHECK(hipMalloc(&allocations.emplace_back(), bytes));
  return (Byte*)allocations.back();
}

template <class T>
static T* upload(const std::vector<T>& host) {
  Byte* device = fresh(host.size() * sizeof(T));
  CHECK(hipMemcpy(device, host.data(), host.size() * sizeof(T), hipMemcpyHostToDevice));
  return (T*)device;
}

// Device memory, and what it must hold. One byte in `holes` starts unwritten; none if that is 0.
struct Memory {
  std::vector<Byte> values, written;
  Byte* device;

  Memory(int bytes, int holes) : values(bytes), written(bytes), device(fresh(bytes)) {
    for (int i = 0; i < bytes; i++) values[i] = rng(), written[i] = holes == 0 || rng() % holes != 0;
    poke<<<bytes / kLanes, kLanes>>>(device, upload(written), upload(values));
  }

  void verify(const char* what) {
    std::vector<Byte> got(values.size());
    CHECK(hipMemcpy(got.data(), device, got.size(), hipMemcpyDeviceToHost));
    for (size_t i = 0; i < got.size(); i++) {
      expected += !written[i];
      if (written[i] && got[i] != values[i]) std::fprintf(stderr, "%s: byte %zu\n", what, i), std::exit(1);
    }
    branch_on<<<got.size() / kLanes, kLanes>>>(device, upload(written), upload(std::vector<int>(2)));
  }
};

constexpr int kPatterns = 6, kMasks = 4, kBlocks = kPatterns * kMasks;

// Lanes that overlap do so wholly.
static std::vector<int> make_offsets(int bytes, Space space) {
  std::vector<int> offsets;
  int room = (space == kPrivate ? kOwnBytes - 4 : kZone / 2) / bytes;
  for (int block = 0; block < kBlocks; block++) {
    int pattern = block / kMasks, start = rng() % 5 ? rng() % 2 * 4 : rng() % 4, cut = 1 + rng() % 63;
    for (int lane = 0; lane < kLanes; lane++) {
      int elements[kPatterns] = {lane, 1, lane % 16 + lane / 32 * 20, lane / 4, lane == cut ? 70 : lane, int(rng() % 70)};
      bool active[kMasks] = {true, lane < cut, lane >= cut, rng() % 4 != 0};
      offsets.push_back(active[block % kMasks] ? start + elements[pattern] % room * bytes : -1);
    }
  }
  return offsets;
}

static int place(const std::vector<int>& offsets, Space space, int thread) {
  return thread / kLanes * kZone + (space == kPrivate ? thread % kLanes * kOwnBytes : 0) + offsets[thread];
}

template <class T, Space space, bool stores>
static void check_values(int holes) {
  constexpr int bytes = kBytes<T>;
  auto offsets = make_offsets(bytes, space);
  Memory zones(kBlocks * kZone, stores && holes ? 1 : holes), slots(kBlocks * kLanes * kSlot, 0);
  std::vector<int> owners(zones.values.size(), -1);
  for (int thread = 0; thread < kBlocks * kLanes; thread++) {
    int at = place(offsets, space, thread);
    if (stores && offsets[thread] >= 0 && std::exchange(owners[at], thread) >= 0) offsets[thread] = -1;
    for (int i = 0; offsets[thread] >= 0 && i < (stores ? bytes : std::max(bytes, 4)); i++) {
      int slot = thread * kSlot + i, byte = at + std::min(i, bytes - 1);
      bool extends = __is_same(T, signed char) || __is_same(T, short);
      if (stores) zones.values[byte] = slots.values[slot], zones.written[byte] = true;
      else slots.values[slot] = i < bytes ? zones.values[byte] : extends && zones.values[byte] > 127 ? 255 : 0;
      if (!stores) slots.written[slot] = zones.written[byte] || (i >= bytes && !extends);
    }
  }
  access<T, space, stores><<<kBlocks, kLanes>>>(upload(offsets), zones.device, slots.device);
  (stores ? zones : slots).verify(__PRETTY_FUNCTION__);
}

// Another stream writes every byte that the kernel leaves alone, and then in each of some more rounds one that it does not.
template <class T, bool stores>
static void check_footprint(int blocks, bool overlaps) {
  static hipStream_t other = [] {
    CHECK(hipStreamCreateWithFlags(&other, hipStreamNonBlocking));
    return other;
  }();
  auto offsets = make_offsets(kBytes<T>, kGlobal);
  std::vector<Byte> untouched(kBlocks * kZone, true);
  std::vector<int> touched;
  for (int thread = 0; thread < blocks * kLanes; thread++) {
    for (int i = 0; offsets[thread] >= 0 && i < kBytes<T>; i++) touched.push_back(place(offsets, kGlobal, thread) + i);
  }
  for (int byte : touched) untouched[byte] = false;
  Byte *zones = upload(untouched), *chosen = upload(untouched), *slots = upload(untouched);
  int* device_offsets = upload(offsets);
  for (int round = 0; round < (overlaps ? 24 : 1); round++) {
    CHECK(hipDeviceSynchronize());
    access<T, kGlobal, stores><<<blocks, kLanes>>>(device_offsets, zones, slots);
    int byte = round == 0 ? touched.back() : touched[rng() % touched.size()];
    if (overlaps) CHECK(hipMemsetAsync(zones + byte, 0, 1, other));
    else poke<<<untouched.size() / kLanes, kLanes, 0, other>>>(zones, chosen, chosen);
    expected += overlaps;
  }
}

template <class T, bool stores>
static void check(const std::string& mode) {
  if (mode == "written" || mode == "holes") {
    int holes = mode == "holes" ? 200 : 0;
    check_values<T, kGlobal, stores>(holes);
    check_values<T, kShared, stores>(holes);
    check_values<T, kFlat, stores>(holes);
    check_values<T, kPrivate, stores>(holes);
  } else {
    for (int blocks : {1, 2, kBlocks}) check_footprint<T, stores>(blocks, mode == "overlapping");
  }
  CHECK(hipDeviceSynchronize());
  for (; !allocations.empty(); allocations.pop_back()) CHECK(hipFree(allocations.back()));
}

template <class... T>
static void check_all(const std::string& mode) {
  (check<T, false>(mode), ...);
  (check<T, true>(mode), ...);
}

// Prints how many threads must branch on an unwritten byte, or how many pairs of operations must race.
int main(int, char** argv) {
  check_all<Byte, signed char, unsigned short, short, unsigned, Words<2>, Words<3>, Words<4>>(argv[1]);
  std::printf("%ld\n", expected);
}
