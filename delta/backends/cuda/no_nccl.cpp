#include "delta/backends/cuda/stream.h"

namespace delta::cuda {

std::shared_ptr<Team> make_nccl_team(Stream&, std::shared_ptr<Team>) {
  throw Error("training on several GPUs needs NCCL, and this build has none",
              "give --gpus 1, or install NCCL and build delta again");
}

}  // namespace delta::cuda
