// Stands in for libnvidia-ml.so.1, as far as a Mesos agent calls it. It lists
// GPUS simulated GPUs, with the minor numbers that tfmesos simulate-gpus gives them.
#include <stdint.h>
#include <stdio.h>

enum { kSuccess = 0, kInvalidArgument = 2 };

int nvmlInit_v2(void) { return kSuccess; }

const char* nvmlErrorString(int result) { return result == kSuccess ? "success" : "no such simulated GPU"; }

int nvmlSystemGetDriverVersion(char* version, unsigned size) {
  snprintf(version, size, "simulated");
  return kSuccess;
}

int nvmlDeviceGetCount(unsigned* count) {
  *count = GPUS;
  return kSuccess;
}

// A handle is the index itself.
int nvmlDeviceGetHandleByIndex(unsigned index, uintptr_t* handle) {
  *handle = index;
  return index < GPUS ? kSuccess : kInvalidArgument;
}

int nvmlDeviceGetMinorNumber(uintptr_t handle, unsigned* minor) {
  *minor = (unsigned)handle ^ 1;
  return kSuccess;
}
