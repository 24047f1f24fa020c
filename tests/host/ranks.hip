// Ranks share a mailbox each through descriptors passed over a Unix socket, and their kernels greet each other.
// Usage: mpirun -n 2 ranks SOCKET_PATH [overrun|die]. Without mpirun, the program forks its second rank.
#define OMPI_SKIP_MPICXX
#include <mpi.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <string>

#include "case.h"

constexpr size_t kBytes = 4096;

__global__ void greet(int* theirs, int* mine, int rank, int slot) {
  __hip_atomic_store(&theirs[slot], 100 + rank, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);  // greet
  while (slot == 0 && __hip_atomic_load(mine, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) == 0) {}
}

static int* map(hipMemGenericAllocationHandle_t handle, int rank) {
  void* range;
  hipMemAccessDesc access = {{hipMemLocationTypeDevice, rank}, hipMemAccessFlagsProtReadWrite};
  CHECK(hipMemAddressReserve(&range, kBytes, 0, nullptr, 0));
  CHECK(hipMemMap(range, kBytes, 0, handle, 0));
  CHECK(hipMemSetAccess(range, kBytes, &access, 1));
  return static_cast<int*>(range);
}

static int swap_descriptors(int link, int descriptor) {
  char byte = 0;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  iovec data = {&byte, 1};
  msghdr message = {nullptr, 0, &data, 1, control, sizeof control};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  *rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &descriptor, sizeof(int));
  EXPECT(sendmsg(link, &message, 0) == 1 && close(descriptor) == 0 && recvmsg(link, &message, 0) == 1);
  std::memcpy(&descriptor, CMSG_DATA(rights), sizeof(int));
  return descriptor;
}

static int connect_ranks(int rank, const char* path) {
  sockaddr_un address = {AF_UNIX};
  std::strncpy(address.sun_path, path, sizeof address.sun_path - 1);
  int link = socket(AF_UNIX, SOCK_STREAM, 0);
  if (rank == 0) {
    EXPECT(bind(link, (sockaddr*)&address, sizeof address) == 0 && listen(link, 1) == 0);
    return accept(link, nullptr, nullptr);
  }
  while (connect(link, (sockaddr*)&address, sizeof address) != 0) usleep(1000);
  return link;
}

int main(int argc, char** argv) {
  std::string fault = argc > 2 ? argv[2] : "";
  bool under_mpi = std::getenv("OMPI_COMM_WORLD_RANK");
  int rank;
  if (under_mpi) MPI_Init(&argc, &argv), MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  else rank = fork() == 0;
  CHECK(hipSetDevice(rank));

  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, rank};
  properties.requestedHandleType = hipMemHandleTypePosixFileDescriptor;
  hipMemGenericAllocationHandle_t own, imported;
  CHECK(hipMemCreate(&own, kBytes, &properties, 0));
  int *mine = map(own, rank), descriptor;
  CHECK(hipMemset(mine, 0, kBytes));
  CHECK(hipDeviceSynchronize());
  CHECK(hipMemExportToShareableHandle(&descriptor, own, hipMemHandleTypePosixFileDescriptor, 0));
  descriptor = swap_descriptors(connect_ranks(rank, argv[1]), descriptor);
  CHECK(hipMemImportFromShareableHandle(&imported, &descriptor, hipMemHandleTypePosixFileDescriptor));
  close(descriptor);
  int* theirs = map(imported, rank);

  if (rank == 1 && fault == "die") raise(SIGKILL);
  if (rank == 1 && fault == "overrun") greet<<<1, 1>>>(theirs, mine, rank, kBytes / sizeof(int));
  greet<<<1, 1>>>(theirs, mine, rank, 0);
  int greeting;
  CHECK(hipMemcpy(&greeting, mine, sizeof greeting, hipMemcpyDeviceToHost));
  std::printf("rank %d got %d\n", rank, greeting);
  if (under_mpi) MPI_Finalize();
  else if (rank == 0) wait(nullptr);
}
