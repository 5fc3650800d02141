// Stands in for the CUDA driver's list of devices: a process has the GPUs whose
// nodes it can open, filtered and ordered by CUDA_VISIBLE_DEVICES.
//
//   TFMESOS_SIMULATED_DEV     stands for /dev, which is the default
//   TFMESOS_SIMULATED_DRIVER  stands for /proc/driver/nvidia
#include "driver.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kMaxPath = 4096 };

// number reads n bytes as a minor or an index, or returns -1.
static int number(const char* text, size_t n) {
  int value = 0;
  for (size_t i = 0; i < n; i++) {
    if (text[i] < '0' || text[i] > '9') return -1;
    value = value * 10 + (text[i] - '0');
    if (value >= kMaxGPUs) return -1;
  }
  return n > 0 ? value : -1;
}

static int reachable_gpus(Gpu* gpus) {
  const char* dev = getenv("TFMESOS_SIMULATED_DEV");
  if (dev == NULL || *dev == '\0') dev = "/dev";
  int count = 0;
  for (int minor = 0; minor < kMaxGPUs; minor++) {
    char path[kMaxPath];
    snprintf(path, sizeof path, "%s/nvidia%d", dev, minor);
    if (access(path, R_OK | W_OK) != 0) continue;  // asks the devices cgroup too, and needs no driver
    gpus[count++] = (Gpu){.minor = minor};
  }
  return count;
}

// read_field copies the line's value if the line starts with key.
static void read_field(const char* line, const char* key, char* value, size_t size) {
  if (strncmp(line, key, strlen(key)) != 0) return;
  line += strlen(key);
  line += strspn(line, " \t");
  snprintf(value, size, "%.*s", (int)strcspn(line, " \t\n"), line);
}

// read_information returns a Gpu with the minor -1 if the file is of no use.
static Gpu read_information(const char* path) {
  Gpu gpu = {.minor = -1};
  FILE* file = fopen(path, "re");
  if (file == NULL) return gpu;
  char line[256], minor[8] = "";
  while (fgets(line, sizeof line, file) != NULL) {
    read_field(line, "GPU UUID:", gpu.uuid, sizeof gpu.uuid);
    read_field(line, "Bus Location:", gpu.bus_id, sizeof gpu.bus_id);
    read_field(line, "Device Minor:", minor, sizeof minor);
  }
  fclose(file);
  gpu.minor = number(minor, strlen(minor));
  return gpu;
}

static void identify(Gpu* gpus, int count) {
  const char* driver = getenv("TFMESOS_SIMULATED_DRIVER");
  if (driver == NULL) return;
  char path[kMaxPath];
  snprintf(path, sizeof path, "%s/gpus", driver);
  DIR* dir = opendir(path);
  if (dir == NULL) return;
  for (struct dirent* entry; (entry = readdir(dir)) != NULL;) {
    snprintf(path, sizeof path, "%s/gpus/%s/information", driver, entry->d_name);
    Gpu described = read_information(path);
    snprintf(path, sizeof path, "%s/gpus/%s/broken", driver, entry->d_name);
    described.broken = access(path, F_OK) == 0;
    for (int i = 0; i < count; i++) {
      if (gpus[i].minor == described.minor) gpus[i] = described;
    }
  }
  closedir(dir);
}

// Indexes follow the bus, not the minors.
static int by_bus(const void* left, const void* right) {
  const Gpu *a = left, *b = right;
  int order = strcmp(a->bus_id, b->bus_id);
  return order != 0 ? order : a->minor - b->minor;
}

// lookup returns the index of the GPU that an item of n bytes names: an index, a
// UUID or a prefix of only one UUID. Otherwise it returns -1.
static int lookup(const Gpu* gpus, int count, const char* item, size_t n) {
  if (n < 4 || strncmp(item, "GPU-", 4) != 0) {
    int index = number(item, n);
    return index < count ? index : -1;
  }
  int found = -1;
  for (int i = 0; i < count; i++) {
    if (strncmp(gpus[i].uuid, item, n) != 0) continue;
    if (found >= 0) return -1;
    found = i;
  }
  return found;
}

static int selected_gpus(Gpu* visible) {
  Gpu gpus[kMaxGPUs];
  int count = reachable_gpus(gpus);
  identify(gpus, count);
  qsort(gpus, count, sizeof gpus[0], by_bus);

  const char* item = getenv("CUDA_VISIBLE_DEVICES");
  if (item == NULL) {
    memcpy(visible, gpus, count * sizeof gpus[0]);
    return count;
  }

  // An item that is invalid, or a repeat, hides itself and all that follow.
  char taken[kMaxGPUs] = {0};
  int shown = 0;
  for (;;) {
    item += strspn(item, " ");
    size_t n = strcspn(item, ",");
    int index = lookup(gpus, count, item, n);
    if (index < 0 || taken[index]) return shown;
    taken[index] = 1;
    visible[shown++] = gpus[index];
    if (item[n] == '\0') return shown;
    item += n + 1;
  }
}

// A broken GPU is dropped after the selection, so that it hides no other.
int visible_gpus(Gpu visible[kMaxGPUs]) {
  int count = selected_gpus(visible), working = 0;
  for (int i = 0; i < count; i++) {
    if (!visible[i].broken) visible[working++] = visible[i];
  }
  return working;
}
