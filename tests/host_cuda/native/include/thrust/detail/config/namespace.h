// All that CuPy's complex numbers need of Thrust. The real header brings in much of the standard library.
#pragma once

#define THRUST_NAMESPACE_BEGIN namespace thrust {
#define THRUST_NAMESPACE_END }
