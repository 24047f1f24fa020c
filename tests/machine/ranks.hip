// Rank 0's kernel waits for a flag that nobody sets, and the other ranks wait for rank 0.
#include <mpi.h>

#include "case.h"

__global__ void await(int* flag) {
  while (!__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM)) {}
}

int main(int argc, char** argv) {
  int rank, *flag;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  CHECK(hipMalloc(&flag, sizeof *flag));
  CHECK(hipMemset(flag, 0, sizeof *flag));
  if (rank == 0) await<<<1, 1>>>(flag);
  CHECK(hipDeviceSynchronize());
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
