// The part of libcudnn that gpugraph binds through ctypes. The compiler holds each definition to the real header's
// declaration; libraries/cudnn.py passes most calls on to the real library.
#define __CUDA_RUNTIME_API_H__  // it needs nvcc's headers, and only its types are used
#include <driver_types.h>
#include <cudnn_graph.h>

extern "C" {
int (*host_cuda_handler)(const char* name, int count, const long long* arguments);
}

template <class... A>
static cudnnStatus_t forward(const char* name, A... arguments) {
  const long long words[] = {(long long)arguments...};
  return cudnnStatus_t(host_cuda_handler(name, sizeof...(A), words));
}

typedef cudnnBackendDescriptor_t Descriptor;

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) { return forward(__func__, handle); }

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) { return forward(__func__, handle); }

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) { return forward(__func__, handle, stream); }

void cudnnGetLastErrorString(char* message, size_t size) { forward(__func__, message, size); }

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, Descriptor* descriptor) {
  return forward(__func__, kind, descriptor);
}

cudnnStatus_t cudnnBackendDestroyDescriptor(Descriptor descriptor) { return forward(__func__, descriptor); }

cudnnStatus_t cudnnBackendSetAttribute(Descriptor descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count, const void* elements) {
  return forward(__func__, descriptor, name, type, count, elements);
}

cudnnStatus_t cudnnBackendGetAttribute(Descriptor descriptor, cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t most, int64_t* count, void* elements) {
  return forward(__func__, descriptor, name, type, most, count, elements);
}

cudnnStatus_t cudnnBackendFinalize(Descriptor descriptor) { return forward(__func__, descriptor); }

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, Descriptor plan, Descriptor variant_pack) {
  return forward(__func__, handle, plan, variant_pack);
}
