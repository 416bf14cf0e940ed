// What a pretrained network needs to serve new data: a decoder on its feature levels, and a first layer for other
// bands.
#pragma once

#include "ml/model/model.h"

namespace delta::ml {

// The encoder's layers up to its coarsest features, followed by a U-Net's decoder whose layers' names start with
// kDecoderPrefix. `width` is the number of filters at full resolution.
config::Value unet_on_encoder(const Model& encoder, const std::string& file, int64_t width);
inline constexpr const char* kDecoderPrefix = "unet_decoder_";

// Has the first convolutions take `bands`. Their filters are repeated in turn, or summed for fewer bands, so that an
// image whose bands are all alike gives what it gave before.
void adapt_to_bands(Model& model, int64_t bands);

// The model's layers, with the last that has a width, and any Reshape after it, resized to give `outputs`.
config::Value with_outputs(const Model& model, int64_t outputs);

// A network whose outputs are picked or joined from others has no layer that could give more of them. It gets one that
// changes nothing, before its last softmax or sigmoid.
void give_last_convolution(Model& model);

// Gives a model with one logit for two classes an output for each, with the same probabilities, so that it can be given
// more. Any other model is left as it is.
void split_binary_output(Model& model);

}  // namespace delta::ml
