// Drives the plugin as TensorFlow does, and prints each GPU's bus id by ordinal.
// TensorFlow itself drops the bus ids, so it cannot show which GPUs it was given.
#include <dlfcn.h>
#include <stdio.h>

#include "../plugin/abi.h"

int main(int argc, char** argv) {
  void* plugin = dlopen(argv[1], RTLD_NOW);
  if (plugin == NULL) {
    fprintf(stderr, "%s\n", dlerror());
    return 1;
  }
  SP_Platform platform;
  SP_PlatformFns fns;
  SE_PlatformRegistrationParams registration = {.platform = &platform, .platform_fns = &fns};
  ((void (*)(SE_PlatformRegistrationParams*, TF_Status*))dlsym(plugin, "SE_InitPlugin"))(&registration, NULL);

  int count;
  ((void (*)(SP_Platform*, int*, TF_Status*))fns.get_device_count)(&platform, &count, NULL);
  for (int ordinal = 0; ordinal < count; ordinal++) {
    SP_Device device;
    SE_CreateDeviceParams params = {.ordinal = ordinal, .device = &device};
    ((void (*)(SP_Platform*, SE_CreateDeviceParams*, TF_Status*))fns.create_device)(&platform, &params, NULL);
    puts(device.pci_bus_id);
  }
  return 0;
}
