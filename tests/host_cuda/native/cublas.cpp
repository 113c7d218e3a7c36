// The part of libcublas that can be bound through ctypes. The compiler holds each definition to the real header's
// declaration; the work is done by libraries/cublas.py.
#define __CUDA_FP16_H__  // these two headers need nvcc, and only their type names are used
#define __CUDA_BF16_H__
struct __half;
struct __nv_bfloat16;
#include <cublas_v2.h>

extern "C" {
int (*host_cuda_handler)(const char* name, int count, const long long* arguments);
}

template <class... A>
static cublasStatus_t forward(const char* name, A... arguments) {
  const long long words[] = {(long long)arguments...};
  return cublasStatus_t(host_cuda_handler(name, sizeof...(A), words));
}

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) { return forward(__func__, handle); }

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) { return forward(__func__, handle); }

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  return forward(__func__, handle, stream);
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* workspace, size_t size) {
  return forward(__func__, handle, workspace, size);
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) { return forward(__func__, handle, mode); }

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType type_a, int lda, const void* b,
                            cudaDataType type_b, int ldb, const void* beta, void* c, cudaDataType type_c, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
  return forward(__func__, handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, b, type_b, ldb, beta, c, type_c, ldc,
                 compute, algorithm);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void* alpha, const void* a, cudaDataType type_a, int lda,
                                          long long stride_a, const void* b, cudaDataType type_b, int ldb,
                                          long long stride_b, const void* beta, void* c, cudaDataType type_c, int ldc,
                                          long long stride_c, int batch, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
  return forward(__func__, handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, stride_a, b, type_b, ldb, stride_b, beta,
                 c, type_c, ldc, stride_c, batch, compute, algorithm);
}
