// A stand-in for libnvidia-ml.so.1. Tests set its answers through `stand_in`, whose layout
// stand_in.rs repeats.

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, VERSION_MISMATCH = 25 };
enum { MAX_DEVICES = 4, RESERVED = 1 << 28, NOT_LISTED = 1 };

typedef _Atomic uint64_t Setting;

typedef struct {
    Setting model, total, used, compute, graphics, open_error, memory_error, process_error;
} Device;

struct {
    Setting count, init_error, inits, blocked, waiting;
    Device devices[MAX_DEVICES], instance;
} stand_in;

typedef struct { uint32_t version; uint64_t total, reserved, free, used; } Memory;
typedef struct { uint32_t pid; uint64_t used; uint32_t gpu_instance, compute_instance; } Process;

static void wait_while_blocked(void) {
    if (!stand_in.blocked) return;
    stand_in.waiting++;
    while (stand_in.blocked) usleep(1000);
    stand_in.waiting--;
}

int nvmlInit_v2(void) {
    wait_while_blocked();
    stand_in.inits++;
    return stand_in.init_error;
}

int nvmlShutdown(void) { return SUCCESS; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = stand_in.count;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device **device) {
    if (index >= stand_in.count) return INVALID_ARGUMENT;
    *device = &stand_in.devices[index];
    return (*device)->open_error;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Device **device) {
    *device = &stand_in.instance;
    return strcmp(uuid, "MIG-e4") == 0 ? SUCCESS : NOT_FOUND;
}

int nvmlDeviceGetName(Device *device, char *name, unsigned length) {
    snprintf(name, length, "Model %d", (int)device->model);
    return SUCCESS;
}

int nvmlDeviceGetUUID(Device *device, char *uuid, unsigned length) {
    static const char *const UUIDS[MAX_DEVICES] = {"GPU-a0", "GPU-b1", "GPU-b2", "GPU-d3"};
    snprintf(uuid, length, "%s", device == &stand_in.instance ? "MIG-e4" : UUIDS[device - stand_in.devices]);
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo_v2(Device *device, Memory *memory) {
    wait_while_blocked();
    if (memory->version != (sizeof(Memory) | 2 << 24)) return VERSION_MISMATCH;
    memory->total = device->total;
    memory->used = device->used;
    memory->reserved = RESERVED;
    memory->free = memory->total - memory->used - RESERVED;
    return device->memory_error;
}

// Lists another process, and then this one.
static int list(Device *device, uint64_t ours, unsigned *count, Process *processes) {
    if (device->process_error) return device->process_error;
    unsigned room = *count;
    *count = ours == NOT_LISTED ? 1 : 2;
    if (room < *count) return INSUFFICIENT_SIZE;
    processes[0] = (Process){.pid = getpid() + 1, .used = 12345};
    if (ours != NOT_LISTED) processes[1] = (Process){.pid = getpid(), .used = ours};
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(Device *device, unsigned *count, Process *processes) {
    return list(device, device->compute, count, processes);
}

int nvmlDeviceGetGraphicsRunningProcesses_v3(Device *device, unsigned *count, Process *processes) {
    return list(device, device->graphics, count, processes);
}
