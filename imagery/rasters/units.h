// The words for BandInfo::units.
#pragma once

#include <string>

namespace delta::imagery {

inline constexpr const char* kDigitalNumbers = "digital_numbers";
inline constexpr const char* kToaReflectance = "toa_reflectance";
inline constexpr const char* kSurfaceReflectance = "surface_reflectance";
inline constexpr const char* kReflectance = "reflectance";  // one of those two
inline constexpr const char* kRadiance = "radiance";
inline constexpr const char* kKelvin = "kelvin";
inline constexpr const char* kSigmaNought = "sigma0";

inline bool is_reflectance(const std::string& units) { return units.ends_with(kReflectance); }

}  // namespace delta::imagery
