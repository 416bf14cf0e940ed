// The two kinds of file that polygons are written to. For imagery/ only.
#pragma once

#include <ogr_api.h>

#include <memory>

#include "imagery/polygons/polygon_writer.h"
#include "imagery/vectors/outlines.h"

namespace delta::imagery {

class PolygonFormat {
 public:
  virtual ~PolygonFormat() = default;

  virtual bool reprojects() const = 0;
  // `polygon` is in the grid's CRS.
  virtual void add(const Patch& patch, Geometry polygon) = 0;
  virtual void close() = 0;
};

// They keep both references.
std::unique_ptr<PolygonFormat> start_geopackage(AtomicFile& file, const PolygonLayer& layer);
std::unique_ptr<PolygonFormat> start_geojson(AtomicFile& file, const PolygonLayer& layer);

}  // namespace delta::imagery
