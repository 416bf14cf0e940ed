// What mpirun or srun has told this process, through its environment. Reading that needs no MPI.
#pragma once

namespace delta {

// How many ranks were started; 1 without a launcher.
int launcher_size();
int launcher_rank();

// For a process that is to work alone, although it is one of several tasks.
void ignore_launcher();

}  // namespace delta
