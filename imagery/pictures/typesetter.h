// Text in any script, on pictures and on the page of a PDF. Pango and Cairo set it, from a module that is loaded when
// first needed: linked with the program, they would add a seventh to the start of every command.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "imagery/grids/shapes.h"
#include "imagery/pictures/picture.h"

namespace delta::imagery {

// Of a line on a picture, in pixels.
inline constexpr int64_t kLineHeight = 18;
inline constexpr double kTextSize = 13;

// One line. Its point lies at half its height.
struct Caption {
  std::string text;
  Point point;
  double size = kTextSize;
  double anchor = 0;  // how much of it lies before the point: 0, a half or all
  bool runs_upwards = false;
  Color ink = 0x202020;
};

// In points, from the top left corner. The captions lie on top.
struct Page {
  struct Cell {
    Box box;
    Color fill;
  };

  Point size;
  std::vector<Cell> cells;
  std::vector<Caption> captions;
};

class Typesetter {
 public:
  virtual ~Typesetter() = default;

  virtual int64_t width_of(const std::string& text, double size = kTextSize) const = 0;
  // At the left of the box, and cut short with an ellipsis if it does not fit.
  virtual void draw(const std::string& text, const Window& box, Picture& picture) const = 0;
  // Empty if Cairo failed.
  virtual std::string to_pdf(const Page& page) const = 0;
};

const Typesetter& typesetter();

}  // namespace delta::imagery

// The module's entry.
extern "C" const delta::imagery::Typesetter* delta_typesetter();
