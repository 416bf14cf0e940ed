// Longitude is periodic: 181 east is 179 west. So is x in a cylindrical projection, such as Web Mercator.
#pragma once

#include <string>
#include <vector>

namespace delta::imagery {

// The step in x that goes once round the Earth, in the CRS's units. 0 if x does not repeat, or for empty WKT.
double period_of(const std::string& crs);

// The whole turns to add to `x` to bring it within half a turn of `near`. 0 for a period of 0, and for NaN.
double turns_toward(double x, double near, double period);

// What to add to x to meet ground that is numbered from -180, from 0 or from -360. The first is always 0.
std::vector<double> turns_of(double period);

// Carries on the lines and polygons of an OGRGeometryH that jump from 179 to -179, so that they run to 181. Those that
// span the world are left alone. Gives whether any was changed.
bool join_across_antimeridian(void* geometry, double period);

}  // namespace delta::imagery
