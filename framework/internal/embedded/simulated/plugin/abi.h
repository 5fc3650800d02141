// The part of TensorFlow's PluggableDevice ABI (StreamExecutor C API 0.0.1) that
// the plugin touches, so that it builds where TensorFlow is not installed. A
// test compares every member with TensorFlow's own header; it expects one
// member on a line.
#ifndef TFMESOS_ABI_H
#define TFMESOS_ABI_H

#include <stddef.h>
#include <stdint.h>

typedef unsigned char TF_Bool;
typedef struct TF_Status TF_Status;
typedef void (*SE_StatusCallbackFn)(void* arg, TF_Status* status);

// Slot holds a callback of any signature.
typedef void (*Slot)(void);

enum { SE_EVENT_COMPLETE = 3 };

// END_OF is a struct_size: up to the last member, without the padding after it.
#define END_OF(type, member) (offsetof(type, member) + sizeof(((type*)0)->member))

typedef struct SP_DeviceMemoryBase {
  size_t struct_size;
  void* ext;
  void* opaque;
  uint64_t size;
  uint64_t payload;
} SP_DeviceMemoryBase;

typedef struct SP_Device {
  size_t struct_size;
  void* ext;
  int32_t ordinal;
  void* device_handle;
  const char* hardware_name;
  const char* device_vendor;
  const char* pci_bus_id;
} SP_Device;

typedef struct SE_CreateDeviceParams {
  size_t struct_size;
  void* ext;
  int32_t ordinal;
  SP_Device* device;
} SE_CreateDeviceParams;

typedef struct SP_DeviceFns {
  size_t struct_size;
  void* ext;
  Slot get_numa_node;
  Slot get_memory_bandwidth;
  Slot get_gflops;
} SP_DeviceFns;

typedef struct SE_CreateDeviceFnsParams {
  size_t struct_size;
  void* ext;
  SP_DeviceFns* device_fns;
} SE_CreateDeviceFnsParams;

typedef struct SP_StreamExecutor {
  size_t struct_size;
  void* ext;
  Slot allocate;
  Slot deallocate;
  Slot host_memory_allocate;
  Slot host_memory_deallocate;
  Slot unified_memory_allocate;
  Slot unified_memory_deallocate;
  Slot get_allocator_stats;
  Slot device_memory_usage;
  Slot create_stream;
  Slot destroy_stream;
  Slot create_stream_dependency;
  Slot get_stream_status;
  Slot create_event;
  Slot destroy_event;
  Slot get_event_status;
  Slot record_event;
  Slot wait_for_event;
  Slot create_timer;
  Slot destroy_timer;
  Slot start_timer;
  Slot stop_timer;
  Slot memcpy_dtoh;
  Slot memcpy_htod;
  Slot memcpy_dtod;
  Slot sync_memcpy_dtoh;
  Slot sync_memcpy_htod;
  Slot sync_memcpy_dtod;
  Slot block_host_for_event;
  Slot block_host_until_done;
  Slot synchronize_all_activity;
  Slot mem_zero;
  Slot memset;
  Slot memset32;
  Slot host_callback;
} SP_StreamExecutor;

typedef struct SE_CreateStreamExecutorParams {
  size_t struct_size;
  void* ext;
  SP_StreamExecutor* stream_executor;
} SE_CreateStreamExecutorParams;

typedef struct SP_Platform {
  size_t struct_size;
  void* ext;
  const char* name;
  const char* type;
  TF_Bool supports_unified_memory;
  TF_Bool use_bfc_allocator;
  TF_Bool force_memory_growth;
} SP_Platform;

typedef struct SP_PlatformFns {
  size_t struct_size;
  void* ext;
  Slot get_device_count;
  Slot create_device;
  Slot destroy_device;
  Slot create_device_fns;
  Slot destroy_device_fns;
  Slot create_stream_executor;
  Slot destroy_stream_executor;
  Slot create_timer_fns;
  Slot destroy_timer_fns;
} SP_PlatformFns;

typedef struct SE_PlatformRegistrationParams {
  size_t struct_size;
  void* ext;
  int32_t major_version;
  int32_t minor_version;
  int32_t patch_version;
  SP_Platform* platform;
  SP_PlatformFns* platform_fns;
  Slot destroy_platform;
  Slot destroy_platform_fns;
} SE_PlatformRegistrationParams;

void SE_InitPlugin(SE_PlatformRegistrationParams* params, TF_Status* status);

#endif
