// Runs one scenario with MPI's own threads listening beside it.
#include <mpi.h>

void scenario(const char *name);

int main(int count, char **arguments) {
  MPI_Init(&count, &arguments);
  scenario(arguments[1]);
  return MPI_Finalize();
}
