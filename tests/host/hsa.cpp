// Uses HSA beside HIP, as tools that measure links do. With an argument, it reads a copy's target without waiting.
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

// Newer than Debian's header.
extern "C" hsa_status_t hsa_amd_memory_copy_engine_status(hsa_agent_t, hsa_agent_t, uint32_t*);
extern "C" hsa_status_t hsa_amd_memory_async_copy_on_engine(void*, hsa_agent_t, const void*, hsa_agent_t, size_t, uint32_t,
                                                            const hsa_signal_t*, hsa_signal_t, uint32_t, bool);

#define EXPECT(condition) \
  if (!(condition)) std::fprintf(stderr, "line %d: expected %s\n", __LINE__, #condition), std::exit(1)
#define CHECK(call) EXPECT(int(call) == 0)

template <typename Handle>
static hsa_status_t collect(Handle handle, void* all) {
  static_cast<std::vector<Handle>*>(all)->push_back(handle);
  return HSA_STATUS_SUCCESS;
}

static hsa_agent_t owner_of(const void* pointer) {
  hsa_amd_pointer_info_t info = {sizeof info};
  CHECK(hsa_amd_pointer_info(pointer, &info, nullptr, nullptr, nullptr));
  return info.type == HSA_EXT_POINTER_TYPE_HSA ? info.agentOwner : hsa_agent_t{0};
}

static void print_link(hsa_agent_t from, hsa_agent_t to) {
  std::vector<hsa_amd_memory_pool_t> pools;
  hsa_amd_memory_pool_link_info_t link;
  CHECK(hsa_amd_agent_iterate_memory_pools(to, collect, &pools));
  CHECK(hsa_amd_agent_memory_pool_get_info(from, pools[0], HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, &link));
  std::printf("%s ", link.link_type == HSA_AMD_LINK_INFO_TYPE_XGMI ? "xGMI" : link.link_type == HSA_AMD_LINK_INFO_TYPE_PCIE ? "PCIe" : "other");
}

// What HSA says of a GPU must be what HIP says.
static void compare_with_hip(hsa_agent_t agent, int gpu) {
  hipDeviceProp_t properties;
  CHECK(hipGetDeviceProperties(&properties, gpu));
  std::vector<hsa_isa_t> isas;
  uint32_t length, threads;
  CHECK(hsa_agent_iterate_isas(agent, collect, &isas));
  EXPECT(isas.size() == 1);
  CHECK(hsa_isa_get_info_alt(isas[0], HSA_ISA_INFO_NAME_LENGTH, &length));
  std::vector<char> name(length + 1);
  CHECK(hsa_isa_get_info_alt(isas[0], HSA_ISA_INFO_NAME, name.data()));
  EXPECT(name.data() == std::string("amdgcn-amd-amdhsa--") + properties.gcnArchName);
  CHECK(hsa_isa_get_info_alt(isas[0], HSA_ISA_INFO_WORKGROUP_MAX_SIZE, &threads));
  EXPECT(int(threads) == properties.maxThreadsPerBlock);
  EXPECT(hsa_isa_get_info_alt({agent.handle}, HSA_ISA_INFO_NAME_LENGTH, &length) == HSA_STATUS_ERROR_INVALID_ISA);

  std::vector<hsa_amd_memory_pool_t> pools;
  CHECK(hsa_amd_agent_iterate_memory_pools(agent, collect, &pools));
  int lds_pools = 0;
  for (auto pool : pools) {
    hsa_amd_segment_t segment;
    size_t bytes;
    bool can_allocate;
    CHECK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT, &segment));
    CHECK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE, &bytes));
    CHECK(hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED, &can_allocate));
    bool is_lds = segment == HSA_AMD_SEGMENT_GROUP;
    EXPECT(bytes == (is_lds ? properties.sharedMemPerBlock : properties.totalGlobalMem) && can_allocate != is_lds);
    lds_pools += is_lds;
  }
  EXPECT(lds_pools == 1 && pools.size() > 1);
}

static void time_a_sleep() {
  uint64_t before, after, frequency;
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &frequency));
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &before));
  usleep(10'000);
  CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &after));
  EXPECT(after - before >= frequency / 100 && after - before < frequency * 60);
  EXPECT(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, nullptr) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
}

// Each operation has a name for every memory order that it can have.
static void count_with_signal() {
  hsa_signal_t signal;
  CHECK(hsa_signal_create(0, 0, nullptr, &signal));
  for (auto store : {hsa_signal_store_relaxed, hsa_signal_store_release, hsa_signal_store_screlease}) {
    store(signal, 100);
    for (auto add : {hsa_signal_add_relaxed, hsa_signal_add_acquire, hsa_signal_add_scacquire, hsa_signal_add_release,
                     hsa_signal_add_screlease, hsa_signal_add_acq_rel, hsa_signal_add_scacq_screl})
      add(signal, 3);
    for (auto subtract : {hsa_signal_subtract_relaxed, hsa_signal_subtract_acquire, hsa_signal_subtract_scacquire,
                          hsa_signal_subtract_release, hsa_signal_subtract_screlease, hsa_signal_subtract_acq_rel,
                          hsa_signal_subtract_scacq_screl})
      subtract(signal, 1);
    for (auto load : {hsa_signal_load_relaxed, hsa_signal_load_acquire, hsa_signal_load_scacquire}) EXPECT(load(signal) == 114);
  }
  for (auto wait : {hsa_signal_wait_relaxed, hsa_signal_wait_acquire})
    EXPECT(wait(signal, HSA_SIGNAL_CONDITION_GTE, 100, UINT64_MAX, HSA_WAIT_STATE_ACTIVE) == 114);
  CHECK(hsa_signal_destroy(signal));
}

int main(int argc, char**) {
  std::vector<hsa_agent_t> agents;
  EXPECT(hsa_iterate_agents(collect, &agents) == HSA_STATUS_ERROR_NOT_INITIALIZED);
  const char* meaning;
  CHECK(hsa_status_string(HSA_STATUS_ERROR_INVALID_SIGNAL, &meaning));
  EXPECT(std::strstr(meaning, "HSA_STATUS_ERROR_INVALID_SIGNAL") == meaning);
  CHECK(hsa_init());
  count_with_signal();
  time_a_sleep();
  CHECK(hsa_shut_down());
  EXPECT(hsa_shut_down() == HSA_STATUS_ERROR_NOT_INITIALIZED);
  int *host, *on[2], result = 0;
  CHECK(hipHostMalloc((void**)&host, sizeof(int), 0));
  for (int gpu : {0, 1}) {
    CHECK(hipSetDevice(gpu));
    CHECK(hipMalloc((void**)&on[gpu], sizeof(int)));
  }
  CHECK(hsa_iterate_agents(collect, &agents));
  hsa_agent_t cpu = agents[0], first = agents.end()[-2], second = agents.back();
  EXPECT(owner_of(host).handle == cpu.handle && owner_of(&result).handle == 0);
  EXPECT(owner_of(on[0]).handle == first.handle && owner_of(on[1]).handle == second.handle);

  uint32_t address, type, hops, engines;
  int bus;
  CHECK(hsa_agent_get_info(second, hsa_agent_info_t(HSA_AMD_AGENT_INFO_BDFID), &address));
  CHECK(hipDeviceGetAttribute(&bus, hipDeviceAttributePciBusId, 1));
  EXPECT(int(address >> 8) == bus);
  compare_with_hip(second, 1);
  print_link(first, second);
  print_link(cpu, second);
  CHECK(hipExtGetLinkTypeAndHopCount(0, 1, &type, &hops));
  std::printf("type %u, hops %u\n", type, hops);

  // The host opens the gate, the first copy completes `uploaded`, and the second waits for that.
  hsa_signal_t gate, uploaded, moved;
  for (auto signal : {&gate, &uploaded, &moved}) CHECK(hsa_signal_create(1, 0, nullptr, signal));
  CHECK(hsa_amd_memory_copy_engine_status(second, first, &engines));
  CHECK(hsa_amd_memory_async_copy(on[0], first, host, cpu, sizeof(int), 1, &gate, uploaded));
  CHECK(hsa_amd_memory_async_copy_on_engine(on[1], second, on[0], first, sizeof(int), 1, &uploaded, moved, engines & -engines, true));
  EXPECT(hsa_signal_wait_scacquire(moved, HSA_SIGNAL_CONDITION_LT, 1, 1'000'000, HSA_WAIT_STATE_BLOCKED) == 1);
  *host = 42;
  hsa_signal_store_screlease(gate, 0);
  if (argc == 1) EXPECT(hsa_signal_wait_scacquire(moved, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_ACTIVE) == 0);
  CHECK(hipMemcpy(&result, on[1], sizeof result, hipMemcpyDeviceToHost));
  EXPECT(argc > 1 || result == 42);
  hsa_signal_wait_scacquire(moved, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_ACTIVE);
  CHECK(hsa_signal_destroy(moved));
  EXPECT(hsa_signal_destroy(moved) == HSA_STATUS_ERROR_INVALID_SIGNAL);
}
