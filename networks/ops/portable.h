#pragma once

/// Marks arithmetic that the CPU and CUDA back ends share.
#ifdef __CUDACC__
#define BALLAST_PORTABLE __host__ __device__ inline
#else
#define BALLAST_PORTABLE inline
#endif
