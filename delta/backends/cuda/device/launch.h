// The one way in which the backend starts its own kernels.
#pragma once

#include <cuda_runtime_api.h>

#include <variant>

#include "delta/backends/cuda/device/chains.h"
#include "delta/backends/cuda/device/classes.h"
#include "delta/backends/cuda/device/elementwise.h"
#include "delta/backends/cuda/device/windows.h"

namespace delta::cuda {

using Body = std::variant<MapChain<1>, MapChain<kWide>, SumChain<1>, SumChain<kWide>, AddRows, FinishSums,  //
                          WeighTaps<1>, WeighTaps<kWide>, SumTaps<1>, SumTaps<kWide>,                       //
                          PoolMaxima<1>, PoolMaxima<kWide>, PoolGradient<1>, PoolGradient<kWide>,           //
                          CopyChannels<1>, CopyChannels<kWide>, RepackFilter,                               //
                          SoftmaxPixels, SoftmaxGradientPixels, CrossEntropyPixels, FinishCrossEntropy,     //
                          CrossEntropyGradientPixels, LookUpRows, DropElements, DrawNoise,                  //
                          AssignElements, SgdElements, AdamElements>;

// Has the stream call `body(thread)` for every thread below `threads`.
cudaError_t launch(const Body& body, Index threads, cudaStream_t stream);

// The oldest compute capability that this build has code for, times ten.
int least_capability();

}  // namespace delta::cuda
