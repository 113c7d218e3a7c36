// The toolkit's headers want this file of nvcc's, which the wheels do not carry.
#pragma once

#define __host__
#define __device__
#define __device_builtin__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define CUDARTAPI
