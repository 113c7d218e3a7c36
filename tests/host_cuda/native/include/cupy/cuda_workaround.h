// CuPy's header of this name gives NVRTC these parts of the standard library, and other compilers nothing.
#pragma once

#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>
