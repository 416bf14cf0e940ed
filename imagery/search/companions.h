// Tells the files that come with an image, such as quality masks, angles and previews, from the images.
#pragma once

#include "imagery/search/files.h"

namespace delta::imagery {

// Leaves out, with a note, each file that belongs to another of the files by its name and its ground, and is plainly no
// image beside that one. Files whose names differ only in their numbers are not opened.
void leave_out_companions(FoundFiles& found);

}  // namespace delta::imagery
