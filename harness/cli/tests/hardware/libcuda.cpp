// A stand-in for the CUDA driver. It is built against the real cuda.h, so the compiler checks each signature, and each
// enum and struct is read as a real driver would read it. What a device would do is left to the program that
// STAND_IN_DEVICE names, which gets one request at a time on its standard input.
#include <cuda.h>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <string>
#include <vector>

namespace {

struct Function {
  const std::string *ptx;
  std::string name;
  unsigned most_shared_bytes;
};

// The address at which the emulator has its one allocation.
constexpr CUdeviceptr BASE = 1ULL << 48U;
// Where the host writes the one variable that a module can have, which is in constant memory.
constexpr CUdeviceptr VARIABLE = 1ULL << 40U;

FILE *requests, *replies;
std::vector<char> memory;
size_t allocated;
std::string variable;
std::list<std::string> modules;
std::list<Function> functions;
// After a fault every call fails with its status, as in a real context.
CUresult spoilt = CUDA_SUCCESS;

// Sends a line and some bytes. The device answers with a status, and on success with the bytes of `answer`.
CUresult ask(const std::string &line, const std::string &bytes, void *answer, size_t size) {
  int status = 0;
  const std::string request = line + "\n" + bytes;
  if (fwrite(request.data(), 1, request.size(), requests) != request.size() || fflush(requests) != 0 ||
      fread(&status, sizeof status, 1, replies) != 1 || (status == 0 && fread(answer, 1, size, replies) != size)) {
    abort();
  }
  return static_cast<CUresult>(status);
}

// A JSON list of `length` numbers, of which the first `count` are given.
template <typename T> std::string list(const T *values, unsigned count, unsigned length, int filler) {
  std::string text = "[";
  for (unsigned i = 0; i < length; i++) {
    text += (i < count ? std::to_string(values[i]) : std::to_string(filler)) + (i + 1 < length ? "," : "]");
  }
  return text;
}

const char *name_of(CUtensorMapDataType type) {
  switch (type) {
  case CU_TENSOR_MAP_DATA_TYPE_UINT8: return "u8";
  case CU_TENSOR_MAP_DATA_TYPE_UINT16: return "u16";
  case CU_TENSOR_MAP_DATA_TYPE_UINT32: return "u32";
  case CU_TENSOR_MAP_DATA_TYPE_INT32: return "s32";
  case CU_TENSOR_MAP_DATA_TYPE_UINT64: return "u64";
  case CU_TENSOR_MAP_DATA_TYPE_INT64: return "s64";
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT16: return "f16";
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT32: return "f32";
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT64: return "f64";
  case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16: return "bf16";
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ: return "f32.ftz";
  case CU_TENSOR_MAP_DATA_TYPE_TFLOAT32: return "tf32";
  case CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ: return "tf32.ftz";
  default: return "not on Hopper";
  }
}

const char *name_of(CUtensorMapInterleave interleave) {
  switch (interleave) {
  case CU_TENSOR_MAP_INTERLEAVE_NONE: return "none";
  case CU_TENSOR_MAP_INTERLEAVE_16B: return "16B";
  case CU_TENSOR_MAP_INTERLEAVE_32B: return "32B";
  default: return "not on Hopper";
  }
}

const char *name_of(CUtensorMapSwizzle swizzle) {
  switch (swizzle) {
  case CU_TENSOR_MAP_SWIZZLE_NONE: return "none";
  case CU_TENSOR_MAP_SWIZZLE_32B: return "32B";
  case CU_TENSOR_MAP_SWIZZLE_64B: return "64B";
  case CU_TENSOR_MAP_SWIZZLE_128B: return "128B";
  default: return "not on Hopper";
  }
}

std::string field(const char *name, const std::string &value) { return std::string("\"") + name + "\":" + value; }

std::string quoted(const char *text) { return std::string("\"") + text + "\""; }

CUresult encode(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, const void *address,
                const cuuint64_t *dim, const cuuint64_t *stride, const std::string &geometry, const cuuint32_t *step,
                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle, CUtensorMapFloatOOBfill fill) {
  if (spoilt != CUDA_SUCCESS) return spoilt;
  if (rank == 0 || reinterpret_cast<uintptr_t>(map) % alignof(CUtensorMap) != 0) return CUDA_ERROR_INVALID_VALUE;
  const std::array fields = {
      field("address", std::to_string(reinterpret_cast<uintptr_t>(address))),
      field("element", quoted(name_of(type))),
      field("rank", std::to_string(rank)),
      field("dim", list(dim, rank, 5, 1)),
      field("stride", list(stride, rank - 1, 4, 0)),
      field("element_stride", list(step, rank, 5, 1)),
      field("geometry", geometry),
      field("interleave", quoted(name_of(interleave))),
      field("swizzle", quoted(name_of(swizzle))),
      field("nan_fill", fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA ? "true" : "false"),
  };
  std::string line = "encode {";
  for (const std::string &own : fields) line += own + ",";
  line.back() = '}';
  return ask(line, "", map, sizeof *map);
}

// The bytes of the kernel's parameters after the first. Like a driver, it takes their number from the kernel.
std::string maps_by_value(const Function &kernel, void **parameters) {
  const size_t start = kernel.ptx->find(" " + kernel.name + "(");
  const std::string signature = kernel.ptx->substr(start, kernel.ptx->find(')', start) - start);
  std::string bytes;
  for (std::ptrdiff_t i = 1; i <= std::count(signature.begin(), signature.end(), ','); i++) {
    bytes.append(static_cast<const char *>(parameters[i]), sizeof(CUtensorMap));
  }
  return bytes;
}

} // namespace

CUresult cuInit(unsigned /*flags*/) {
  std::array<int, 2> to{}, from{};
  char *device = getenv("STAND_IN_DEVICE");
  if (device == nullptr) return CUDA_ERROR_NO_DEVICE;
  if (pipe2(to.data(), O_CLOEXEC) != 0 || pipe2(from.data(), O_CLOEXEC) != 0) return CUDA_ERROR_OPERATING_SYSTEM;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, to[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, from[1], STDOUT_FILENO);
  std::string role = "device";
  const std::array<char *, 3> arguments = {device, role.data(), nullptr};
  const int failed = posix_spawn(nullptr, device, &actions, nullptr, arguments.data(), environ);
  close(to[0]);
  close(from[1]);
  requests = fdopen(to[1], "w");
  replies = fdopen(from[0], "r");
  return failed == 0 ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
  *name = error == CUDA_ERROR_LAUNCH_TIMEOUT ? "CUDA_ERROR_LAUNCH_TIMEOUT" : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int *version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

// The name keeps it from ever counting as hardware, also on a host that has a GPU.
CUresult cuDeviceGetName(char *name, int length, CUdevice /*device*/) {
  return snprintf(name, length, "stand-in") < length ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice /*device*/) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9 : 0;
  const bool known = *value != 0 || attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR;
  return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice /*device*/) {
  *context = reinterpret_cast<CUcontext>(&memory);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return context == reinterpret_cast<CUcontext>(&memory) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxSynchronize() { return spoilt; }

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  if (allocated != 0) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = BASE;
  allocated = bytes;
  return spoilt;
}

CUresult cuMemFree(CUdeviceptr address) {
  allocated = 0;
  return address == BASE ? spoilt : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  if (to == VARIABLE && bytes <= variable.size()) {
    memcpy(variable.data(), from, bytes);
    return spoilt;
  }
  if (to != BASE || bytes > allocated) return CUDA_ERROR_INVALID_VALUE;
  memory.assign(static_cast<const char *>(from), static_cast<const char *>(from) + bytes);
  return spoilt;
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
  if (from != BASE || bytes > memory.size()) return CUDA_ERROR_INVALID_VALUE;
  memcpy(to, memory.data(), bytes);
  return spoilt;
}

// The tests' "cubin" is the four bytes that start an ELF file, and then PTX up to a zero byte.
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  if (spoilt != CUDA_SUCCESS) return spoilt;
  const std::string &ptx = modules.emplace_back(static_cast<const char *>(image) + 4);
  *module = reinterpret_cast<CUmodule>(&modules.back());
  return ptx.find(".version") != std::string::npos ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleUnload(CUmodule module) {
  reinterpret_cast<std::string *>(module)->clear();
  return spoilt;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  const auto *ptx = reinterpret_cast<const std::string *>(module);
  functions = {Function{ptx, name, 48U << 10U}};
  *function = reinterpret_cast<CUfunction>(&functions.back());
  return ptx->find(std::string(" ") + name + "(") != std::string::npos ? spoilt : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name) {
  const auto *ptx = reinterpret_cast<const std::string *>(module);
  const std::string declaration = std::string(" .b8 ") + name + "[";
  const size_t start = ptx->find(declaration);
  if (start == std::string::npos) return CUDA_ERROR_NOT_FOUND;
  variable.assign(std::stoul(ptx->substr(start + declaration.size(), 8)), 0);
  *address = VARIABLE;
  if (bytes != nullptr) *bytes = variable.size();
  return spoilt;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  reinterpret_cast<Function *>(function)->most_shared_bytes = value;
  return spoilt;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *grid, CUfunction function, void **parameters, void **extra) {
  if (spoilt != CUDA_SUCCESS) return spoilt;
  const Function &kernel = *reinterpret_cast<Function *>(function);
  unsigned blocks = 1;
  for (unsigned i = 0; i < grid->numAttrs; i++) {
    const CUlaunchAttribute &attribute = grid->attrs[i];
    if (attribute.id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) return CUDA_ERROR_INVALID_VALUE;
    blocks = attribute.value.clusterDim.x * attribute.value.clusterDim.y * attribute.value.clusterDim.z;
  }
  const bool flat = grid->gridDimY * grid->gridDimZ * grid->blockDimY * grid->blockDimZ == 1;
  if (!flat || blocks == 0 || grid->gridDimX % blocks != 0 || grid->sharedMemBytes > kernel.most_shared_bytes ||
      extra != nullptr || *static_cast<CUdeviceptr *>(parameters[0]) != BASE) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  std::string line = "launch " + kernel.name;
  const std::string maps = maps_by_value(kernel, parameters);
  const std::array<size_t, 8> numbers = {
      grid->blockDimX,    blocks,        grid->sharedMemBytes, grid->gridDimX / blocks,
      kernel.ptx->size(), memory.size(), maps.size(),          variable.size()};
  for (const size_t number : numbers) line += " " + std::to_string(number);
  // A launch returns before its kernel ends, so the status waits for the next call.
  const std::string bytes = *kernel.ptx + std::string(memory.begin(), memory.end()) + maps + variable;
  spoilt = ask(line, bytes, memory.data(), memory.size());
  return CUDA_SUCCESS;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *dim, const cuuint64_t *stride, const cuuint32_t *box,
                                const cuuint32_t *step, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion /*promotion*/, CUtensorMapFloatOOBfill fill) {
  const std::string geometry = R"({"Tiled":{)" + field("box_dim", list(box, rank, 5, 1)) + "}}";
  return encode(map, type, rank, address, dim, stride, geometry, step, interleave, swizzle, fill);
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                 const cuuint64_t *dim, const cuuint64_t *stride, const int *lower, const int *upper,
                                 cuuint32_t channels, cuuint32_t pixels, const cuuint32_t *step,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion /*promotion*/, CUtensorMapFloatOOBfill fill) {
  if (rank < 3) return CUDA_ERROR_INVALID_VALUE;
  const std::string geometry = R"({"Im2col":{)" + field("lower", list(lower, rank - 2, 3, 0)) + "," +
                               field("upper", list(upper, rank - 2, 3, 0)) + "," +
                               field("channels", std::to_string(channels)) + "," +
                               field("pixels", std::to_string(pixels)) + "}}";
  return encode(map, type, rank, address, dim, stride, geometry, step, interleave, swizzle, fill);
}
