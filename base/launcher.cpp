#include "base/launcher.h"

#include <algorithm>
#include <array>

#include "base/environment.h"

namespace delta {
namespace {

struct Place {
  int rank = 0;
  int size = 1;
};

int number_in(const char* variable) { return std::atoi(environment_variable(variable).c_str()); }

// Open MPI's come first, since its mpirun may itself have been started through srun. SLURM_NTASKS would not do: a job's
// script has it too.
Place find_place() {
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
