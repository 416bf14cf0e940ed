// Finds the shapes near a box among millions, whose coordinates stay on disk.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "imagery/grids/shapes.h"

namespace delta::imagery {

// Shapes are gathered in batches, and each batch is sorted into pages of neighbours. Memory holds one batch while
// shapes are added, and afterwards only the pages' boxes: about two bytes for each shape.
class ShapeIndex {
 public:
  ShapeIndex();
  ShapeIndex(const ShapeIndex&) = delete;
  ShapeIndex& operator=(const ShapeIndex&) = delete;

  void add(const Shape& shape);
  // After the last shape. From then on the index is safe to use from several threads.
  void finish();

  const Box& extent() const { return extent_; }
  // The shapes whose boxes meet `box`, in no particular order.
  std::vector<Shape> near(const Box& box) const;
  bool any_near(const Box& box) const;

 private:
  class Store;
  struct Page {
    Box box;
    int64_t place;  // in the store
    size_t length;
  };

  void write_batch();
  // Tests those near the box until one passes.
  bool any_record(const Box& box, const std::function<bool(const double*)>& test) const;

  std::shared_ptr<Store> store_;
  std::vector<double> batch_;
  std::vector<Page> pages_;
  Box extent_;
  std::shared_ptr<void> tree_;  // of the pages
};

}  // namespace delta::imagery
