// Maps a batch of images to their files.
#pragma once

#include <vector>

#include "workflows/mapping/provenance.h"

namespace delta::ml {

// Takes one image at a time, with the weights that `engine` holds. Of several, one that fails is reported and the rest
// go on, unless it is the writing that fails or the maps are being scored. It goes on from the dead runs that `log` has
// taken up, and the caller clears that up once all is written.
// The outcomes are in the order of the jobs, without those that another shard took. In a cluster all ranks must call
// it, and only the leader gets any.
std::vector<ImageOutcome> map_batch(Engine& engine, const Model& model, const std::vector<MapJob>& jobs,
                                    const MapSettings& settings, BatchLog& log);
// The same with a log of its own.
void map_batch(Engine& engine, const Model& model, const std::vector<MapJob>& jobs, const MapSettings& settings = {});

// Says what became of the images, and throws if any failed.
void conclude(std::span<const ImageOutcome> images);

}  // namespace delta::ml
