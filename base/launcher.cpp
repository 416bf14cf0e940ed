#include "base/launcher.h"

#include <algorithm>
#include <array>

#include "base/environment.h"
#include "base/system/process.h"
#include "base/system/terminal.h"

namespace delta {
namespace {

struct Place {
  int rank = 0;
  int size = 1;
};

int number_in(const char* variable) { return std::atoi(environment_variable(variable).c_str()); }

// The shell of `srun -n4 --pty` is the first task, and the only one that gets a terminal. The others end at once, and
// what is typed into it inherits its variables. The tasks of an srun that is typed there inherit SLURM_PTY_PORT too.
bool is_in_interactive_shell() {
  if (number_in("SLURM_PTY_PORT") == 0 || number_in("SLURM_PROCID") != 0 || number_in("SLURM_TASK_PID") == process_id())
    return false;
  // Each mpirun has variables of its own: these are Open MPI's, and those of MPICH and Intel MPI.
  if (number_in("OMPI_COMM_WORLD_SIZE") > 0 || number_in("MPI_LOCALNRANKS") > 0) return false;
  // A script that starts delta may be the first of several real tasks, and the others would wait for it.
  return !launcher_serves_mpi() || has_controlling_terminal();
}

// Open MPI's come first, since its mpirun may itself have been started through srun. SLURM_NTASKS would not do: a job's
// script has it too.
Place find_place() {
  if (is_in_interactive_shell()) return {};
  for (const auto& [rank, size] : {std::pair{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                   {"PMI_RANK", "PMI_SIZE"},
                                   {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}}) {
    if (number_in(size) > 0) return {std::max(number_in(rank), 0), number_in(size)};
  }
  return {};
}

Place& place() {
  static Place found = find_place();
  return found;
}

}  // namespace

int launcher_size() { return place().size; }
int launcher_rank() { return place().rank; }

bool launcher_serves_mpi() {
  return std::ranges::any_of(std::array{"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"},
                             [](const char* variable) { return !environment_variable(variable).empty(); });
}

void ignore_launcher() { place() = {}; }

}  // namespace delta
