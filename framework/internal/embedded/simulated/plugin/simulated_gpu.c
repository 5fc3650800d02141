// A TensorFlow PluggableDevice that lists simulated GPUs. It lets real
// TensorFlow answer "which GPUs do you see?" on a host that has none.
// It registers no kernels: memory is host memory, and the CPU does all computing.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "abi.h"
#include "driver.h"

enum { kAlignment = 256 };
static const int64_t kMemoryBytes = (int64_t)SIMULATED_MEMORY_MIB << 20;

// As with CUDA, the list is fixed when it is first asked for.
static Gpu gpus[kMaxGPUs];
static int gpu_count = -1;

// The plugin is not linked with TensorFlow, and Python loads TensorFlow's symbols
// privately, so the functions that it needs are looked up by hand.
static TF_Status* (*new_status)(void);
static void (*delete_status)(TF_Status*);
static void (*set_status)(TF_Status*, int, const char*);

static void find_status_functions(void) {
  void* tensorflow = dlopen("libtensorflow_framework.so.2", RTLD_LAZY | RTLD_NOLOAD);
  if (tensorflow == NULL) return;
  new_status = (TF_Status * (*)(void)) dlsym(tensorflow, "TF_NewStatus");
  delete_status = (void (*)(TF_Status*))dlsym(tensorflow, "TF_DeleteStatus");
  set_status = (void (*)(TF_Status*, int, const char*))dlsym(tensorflow, "TF_SetStatus");
}

// adapt_tensorflow runs simulated_gpu.py in the Python that is loading the plugin, if one is.
static void adapt_tensorflow(void) {
  void* process = dlopen(NULL, RTLD_LAZY);
  int (*lock)(void) = (int (*)(void))dlsym(process, "PyGILState_Ensure");
  void (*unlock)(int) = (void (*)(int))dlsym(process, "PyGILState_Release");
  int (*run)(const char*, void*) = (int (*)(const char*, void*))dlsym(process, "PyRun_SimpleStringFlags");
  if (lock == NULL || unlock == NULL || run == NULL || getenv("TFMESOS_SIMULATED_DRIVER") == NULL) return;
  int state = lock();
  run("exec(__import__('pathlib').Path(__import__('os').environ['TFMESOS_SIMULATED_DRIVER'], 'lib64/simulated_gpu.py').read_text(),"
      "{'__name__': 'simulated_gpu'})",
      NULL);
  unlock(state);
}

// A simulated GPU runs no kernel, so a copy to it fails in the words that a kernel would.
static void fail_for_want_of_kernels(TF_Status* status) {
  enum { kInternal = 13 };
  const char* words = "'cuModuleLoadData(&module, data)' failed with 'CUDA_ERROR_INVALID_PTX' (simulated)";
  fprintf(stderr, "%s\n", words);
  if (set_status != NULL) set_status(status, kInternal, words);
}

static void get_device_count(const SP_Platform* platform, int* count, TF_Status* status) {
  if (gpu_count < 0) gpu_count = visible_gpus(gpus);
  *count = gpu_count;
}

static void create_device(const SP_Platform* platform, SE_CreateDeviceParams* params, TF_Status* status) {
  *params->device = (SP_Device){
      .struct_size = END_OF(SP_Device, pci_bus_id),
      .ordinal = params->ordinal,
      .hardware_name = "Simulated GPU",
      .device_vendor = "none",
      .pci_bus_id = gpus[params->ordinal].bus_id,
  };
}

static void create_device_fns(const SP_Platform* platform, SE_CreateDeviceFnsParams* params, TF_Status* status) {
  params->device_fns->struct_size = END_OF(SP_DeviceFns, get_gflops);
}

static void* host_allocate(const SP_Device* device, uint64_t size) {
  void* memory;
  return posix_memalign(&memory, kAlignment, size) == 0 ? memory : NULL;
}

static void host_deallocate(const SP_Device* device, void* memory) { free(memory); }

static void allocate(const SP_Device* device, uint64_t size, int64_t space, SP_DeviceMemoryBase* memory) {
  static char marked[kMaxGPUs];
  if (!marked[device->ordinal]) mark_in_use(&gpus[device->ordinal]);
  marked[device->ordinal] = 1;
  memory->struct_size = END_OF(SP_DeviceMemoryBase, payload);
  memory->opaque = host_allocate(device, size);
  memory->size = memory->opaque != NULL ? size : 0;
}

static void deallocate(const SP_Device* device, SP_DeviceMemoryBase* memory) { free(memory->opaque); }

static TF_Bool memory_usage(const SP_Device* device, int64_t* available, int64_t* total) {
  *available = *total = kMemoryBytes;
  return 1;
}

static TF_Bool no_allocator_stats(const SP_Device* device, void* stats) { return 0; }

static void sync_dtoh(const SP_Device* device, void* to, const SP_DeviceMemoryBase* from, uint64_t n, TF_Status* status) {
  memcpy(to, from->opaque, n);
}

static void sync_htod(const SP_Device* device, SP_DeviceMemoryBase* to, const void* from, uint64_t n, TF_Status* status) {
  memcpy(to->opaque, from, n);
  if (strcmp(gpus[device->ordinal].fault, "no-kernels") == 0) fail_for_want_of_kernels(status);
}

static void sync_dtod(const SP_Device* device, SP_DeviceMemoryBase* to, const SP_DeviceMemoryBase* from, uint64_t n,
                      TF_Status* status) {
  memmove(to->opaque, from->opaque, n);
}

// Work on a stream is done at once, so streams, events and timers have no state.

static void dtoh(const SP_Device* device, void* stream, void* to, const SP_DeviceMemoryBase* from, uint64_t n,
                 TF_Status* status) {
  sync_dtoh(device, to, from, n, status);
}

static void htod(const SP_Device* device, void* stream, SP_DeviceMemoryBase* to, const void* from, uint64_t n,
                 TF_Status* status) {
  sync_htod(device, to, from, n, status);
}

static void dtod(const SP_Device* device, void* stream, SP_DeviceMemoryBase* to, const SP_DeviceMemoryBase* from,
                 uint64_t n, TF_Status* status) {
  sync_dtod(device, to, from, n, status);
}

static void fill8(const SP_Device* device, void* stream, SP_DeviceMemoryBase* to, uint8_t pattern, uint64_t n,
                  TF_Status* status) {
  memset(to->opaque, pattern, n);
}

static void fill32(const SP_Device* device, void* stream, SP_DeviceMemoryBase* to, uint32_t pattern, uint64_t n,
                   TF_Status* status) {
  uint32_t* words = to->opaque;
  for (uint64_t i = 0; i < n / sizeof pattern; i++) words[i] = pattern;
}

static void zero(const SP_Device* device, void* stream, SP_DeviceMemoryBase* to, uint64_t n, TF_Status* status) {
  fill8(device, stream, to, 0, n, status);
}

static int event_status(const SP_Device* device, void* event) { return SE_EVENT_COMPLETE; }

static void nothing(void) {}

static TF_Bool host_callback(const SP_Device* device, void* stream, SE_StatusCallbackFn callback, void* arg) {
  if (new_status == NULL || delete_status == NULL) {
    fputs("simulated GPU: this TensorFlow has no libtensorflow_framework.so.2 with TF_NewStatus\n", stderr);
    return 0;
  }
  TF_Status* status = new_status();
  callback(arg, status);
  delete_status(status);
  return 1;
}

static void create_stream_executor(const SP_Platform* platform, SE_CreateStreamExecutorParams* params,
                                   TF_Status* status) {
  *params->stream_executor = (SP_StreamExecutor){
      .struct_size = END_OF(SP_StreamExecutor, host_callback),
      .allocate = (Slot)allocate,
      .deallocate = (Slot)deallocate,
      .host_memory_allocate = (Slot)host_allocate,
      .host_memory_deallocate = (Slot)host_deallocate,
      .get_allocator_stats = (Slot)no_allocator_stats,
      .device_memory_usage = (Slot)memory_usage,
      .create_stream = nothing,
      .destroy_stream = nothing,
      .create_stream_dependency = nothing,
      .get_stream_status = nothing,
      .create_event = nothing,
      .destroy_event = nothing,
      .get_event_status = (Slot)event_status,
      .record_event = nothing,
      .wait_for_event = nothing,
      .create_timer = nothing,
      .destroy_timer = nothing,
      .start_timer = nothing,
      .stop_timer = nothing,
      .memcpy_dtoh = (Slot)dtoh,
      .memcpy_htod = (Slot)htod,
      .memcpy_dtod = (Slot)dtod,
      .sync_memcpy_dtoh = (Slot)sync_dtoh,
      .sync_memcpy_htod = (Slot)sync_htod,
      .sync_memcpy_dtod = (Slot)sync_dtod,
      .block_host_for_event = nothing,
      .block_host_until_done = nothing,
      .synchronize_all_activity = nothing,
      .mem_zero = (Slot)zero,
      .memset = (Slot)fill8,
      .memset32 = (Slot)fill32,
      .host_callback = (Slot)host_callback,
  };
}

void SE_InitPlugin(SE_PlatformRegistrationParams* params, TF_Status* status) {
  find_status_functions();
  adapt_tensorflow();
  *params->platform = (SP_Platform){
      .struct_size = END_OF(SP_Platform, force_memory_growth),
      .name = "SIMULATED",  // TensorFlow aborts on a name outside [A-Z][A-Z_]*.
      .type = "GPU",
      .use_bfc_allocator = 1,
      .force_memory_growth = 1,
  };
  *params->platform_fns = (SP_PlatformFns){
      .struct_size = END_OF(SP_PlatformFns, destroy_timer_fns),
      .get_device_count = (Slot)get_device_count,
      .create_device = (Slot)create_device,
      .destroy_device = nothing,
      .create_device_fns = (Slot)create_device_fns,
      .destroy_device_fns = nothing,
      .create_stream_executor = (Slot)create_stream_executor,
      .destroy_stream_executor = nothing,
      .create_timer_fns = nothing,
      .destroy_timer_fns = nothing,
  };
  params->destroy_platform = nothing;
  params->destroy_platform_fns = nothing;
}
