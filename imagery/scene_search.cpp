#include "imagery/scene_search.h"

#include "imagery/pairing.h"

namespace delta::imagery {

FoundFiles find_scenes(const ImageSettings& images, const FileSelection& labels, Joining) {
  return find_images_among_labels(images.selection, labels);
}

}  // namespace delta::imagery
