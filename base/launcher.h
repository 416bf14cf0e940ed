// What mpirun or srun has told this process, through its environment. Reading that needs no MPI.
#pragma once

namespace delta {

// How many ranks were started; 1 without a launcher, and in the shell of `srun --pty`.
int launcher_size();
int launcher_rank();

// False for tasks that srun has started without PMI or PMIx, in which MPI would abort.
bool launcher_serves_mpi();

// For a process that is to work alone, although it is one of several tasks.
void ignore_launcher();

}  // namespace delta
