// Sums over GPUs, through NCCL. A build without NCCL has no_nccl.cpp in its place.
#pragma once

#include "delta/backends/cuda/stream.h"

namespace delta::cuda {

// `hosts` joins the threads or processes that drive the GPUs. The result refers to `stream`.
std::shared_ptr<Team> make_nccl_team(Stream& stream, std::shared_ptr<Team> hosts);

}  // namespace delta::cuda
