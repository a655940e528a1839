// A stand-in for libnvidia-ml.so.1, which answers from captures of nvidia-smi.
//
// STAND_IN_CAPTURES: for each GPU the beginning of its files' paths, such as FOLDER/load, separated by colons.
// STAND_IN_FAULTS: a file that is read at each call, with lines of a function's name or *, a GPU or -1, and an error.
// STAND_IN_CALLS: a file to which each call's name and GPU are added.
// With -DOLD_DRIVER it has only the functions of 2019. The captures have no GPM values, so those are made up.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MIB (1ULL << 20)

struct nvmlDevice_st {
    int gpu, instance; // The instance is -1 for a whole GPU.
    char prefix[1024], names[16384], values[16384];
};
struct nvmlGpmSample_st {
    double seconds;
    int instance;
};
static struct nvmlDevice_st devices[8][8];
static unsigned count;

static int begin(const char *function, int gpu) {
    FILE *file = getenv("STAND_IN_CALLS") ? fopen(getenv("STAND_IN_CALLS"), "a") : NULL;
    if (file) fprintf(file, "%s %d\n", function, gpu), fclose(file);
    char name[100];
    int which, error, found = 0;
    file = getenv("STAND_IN_FAULTS") ? fopen(getenv("STAND_IN_FAULTS"), "r") : NULL;
    while (file && fscanf(file, "%99s %d %d", name, &which, &error) == 3)
        if (which == gpu && (!strcmp(name, "*") || !strcmp(name, function))) found = error;
    if (file) fclose(file);
    return found;
}
#define BEGIN(gpu) for (int error = begin(__func__, gpu); error;) return error
#define TRY(call) for (nvmlReturn_t error = (call); error;) return error

static FILE *capture(nvmlDevice_t device, const char *ending) {
    char path[1100];
    snprintf(path, sizeof path, "%s%s", device->prefix, ending);
    if (ending[0] == '/') strcpy(path + (strrchr(device->prefix, '/') - device->prefix), ending);
    return fopen(path, "r");
}

// The cell of the query with this name. What nvidia-smi shows as N/A is not supported.
static nvmlReturn_t cell(nvmlDevice_t device, const char *wanted, char *text, unsigned size) {
    const char *name = device->names, *value = device->values;
    for (; name && value; name = strchr(name, ','), value = strchr(value, ',')) {
        name += strspn(name, ", "), value += strspn(value, ", ");
        if (strcspn(name, " ,\n") != strlen(wanted) || strncmp(name, wanted, strlen(wanted))) continue;
        snprintf(text, size, "%.*s", (int)strcspn(value, ",\r\n"), value);
        return *text == '[' || !strcmp(text, "N/A") ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
    }
    return NVML_ERROR_NOT_SUPPORTED;
}

static nvmlReturn_t number(nvmlDevice_t device, const char *name, double scale, unsigned *value) {
    char text[64];
    if (device->instance >= 0) return NVML_ERROR_INVALID_ARGUMENT;
    TRY(cell(device, name, text, sizeof text));
    *value = strtod(text + (*text == 'P'), NULL) * scale + 0.5;
    return NVML_SUCCESS;
}

// The profile of a MIG device in the list, such as 3g.40gb.
static int profile(nvmlDevice_t device, unsigned index, char *text) {
    FILE *file = capture(device, "/list.txt");
    char line[256];
    unsigned own;
    int found = 0;
    while (file && !found && fgets(line, sizeof line, file)) found = sscanf(line, " MIG %31s Device %u", text, &own) == 2 && own == index;
    if (file) fclose(file);
    return found;
}

nvmlReturn_t nvmlInit_v2(void) {
    BEGIN(-1);
    char *prefixes = strdup(getenv("STAND_IN_CAPTURES")), *rest = prefixes;
    for (count = 0; rest && count < 8; count++) {
        nvmlDevice_t device = &devices[count][0];
        snprintf(device->prefix, sizeof device->prefix, "%s", strsep(&rest, ":"));
        FILE *file = capture(device, "-query-gpu.csv");
        if (!file || !fgets(device->names, sizeof device->names, file) || !fgets(device->values, sizeof device->values, file)) abort();
        fclose(file);
        device->gpu = count;
        for (int at = 7; at >= 0; at--) devices[count][at] = *device, devices[count][at].instance = at - 1;
    }
    free(prefixes);
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlInitWithFlags(unsigned flags) { return flags ? NVML_ERROR_INVALID_ARGUMENT : nvmlInit_v2(); }
nvmlReturn_t nvmlShutdown(void) { return NVML_SUCCESS; }
const char *nvmlErrorString(nvmlReturn_t error) { return error ? "an error" : "success"; }
nvmlReturn_t nvmlSystemGetDriverVersion(char *text, unsigned size) { return cell(&devices[0][0], "driver_version", text, size); }
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *result) { return *result = count, NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device) {
    BEGIN(index);
    return index < count ? (*device = &devices[index][0], NVML_SUCCESS) : NVML_ERROR_INVALID_ARGUMENT;
}

// The captures are of different machines, so the GPUs are put on buses 1, 2 and so on.
nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *device) {
    return nvmlDeviceGetHandleByIndex_v2(strtol(strchr(address, ':') + 1, NULL, 16) - 1, device);
}
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci) {
    *pci = (nvmlPciInfo_t){.bus = device->gpu + 1};
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *text, unsigned size) {
    BEGIN(device->gpu);
    char name[64], own[32];
    if (cell(device, "name", name, sizeof name)) strcpy(name, getenv("STAND_IN_NAME") ? getenv("STAND_IN_NAME") : "NVIDIA");
    if (device->instance >= 0 && profile(device, device->instance, own)) snprintf(text, size, "%s MIG %s", name, own);
    else snprintf(text, size, "%s", name);
    return NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *text, unsigned size) { return cell(device, "uuid", text, size); }

#define NUMBER(function, type, name, scale) \
    nvmlReturn_t function(nvmlDevice_t device, type *value) { BEGIN(device->gpu); return number(device, name, scale, (unsigned *)value); }
NUMBER(nvmlDeviceGetPowerUsage, unsigned, "power.draw", 1000)
NUMBER(nvmlDeviceGetEnforcedPowerLimit, unsigned, "enforced.power.limit", 1000)
NUMBER(nvmlDeviceGetFanSpeed, unsigned, "fan.speed", 1)
NUMBER(nvmlDeviceGetPerformanceState, nvmlPstates_t, "pstate", 1)

#define VIDEO(function, name) \
    nvmlReturn_t function(nvmlDevice_t device, unsigned *value, unsigned *period) { BEGIN(device->gpu); return *period = 167000, number(device, name, 1, value); }
VIDEO(nvmlDeviceGetEncoderUtilization, "utilization.encoder")
VIDEO(nvmlDeviceGetDecoderUtilization, "utilization.decoder")

#define CLOCK(function, family) \
    nvmlReturn_t function(nvmlDevice_t device, nvmlClockType_t type, unsigned *value) { \
        BEGIN(device->gpu); \
        return number(device, type == NVML_CLOCK_GRAPHICS ? family ".graphics" : type == NVML_CLOCK_MEM ? family ".memory" : "", 1, value); \
    }
CLOCK(nvmlDeviceGetClockInfo, "clocks.current")
CLOCK(nvmlDeviceGetMaxClockInfo, "clocks.max")

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *value) {
    BEGIN(device->gpu);
    return number(device, sensor == NVML_TEMPERATURE_GPU ? "temperature.gpu" : "", 1, value);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates) {
    BEGIN(device->gpu);
    rates->memory = 0, number(device, "utilization.memory", 1, &rates->memory);
    return number(device, "utilization.gpu", 1, &rates->gpu);
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int fields, nvmlFieldValue_t *values) {
    BEGIN(device->gpu);
    for (nvmlFieldValue_t *field = values; field < values + fields; field++) {
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->nvmlReturn = number(device, field->fieldId == NVML_FI_DEV_MEMORY_TEMP ? "temperature.memory" : "", 1, &field->value.uiVal);
    }
    return NVML_SUCCESS;
}

static nvmlReturn_t reasons(nvmlDevice_t device, unsigned long long *bits) {
    char text[32];
    TRY(cell(device, "clocks_event_reasons.active", text, sizeof text));
    return *bits = strtoull(text, NULL, 16), NVML_SUCCESS;
}

// The processes that pmon lists with this letter in their type. Under MIG, the captures do not say which instance has
// which, so each gets one.
static unsigned processes(nvmlDevice_t device, char type, nvmlProcessInfo_t *infos, nvmlProcessUtilizationSample_t *samples) {
    FILE *file = capture(device, "-pmon.txt");
    char line[512], types[8], loads[4][8];
    unsigned pid, pids[64], seen = 0, found = 0;
    while (file && fgets(line, sizeof line, file)) {
        if (sscanf(line, " %*u %u %7s %7s %7s %7s %7s", &pid, types, loads[0], loads[1], loads[2], loads[3]) != 6) continue;
        if (seen == 64 || (seen && pids[0] == pid)) break;
        pids[seen++] = pid;
        if (device->instance >= 0 && (unsigned)device->instance != seen - 1) continue;
        if (samples && loads[0][0] != '-')
            samples[found++] = (nvmlProcessUtilizationSample_t){pid, 0, atoi(loads[0]), atoi(loads[1]), atoi(loads[2]), atoi(loads[3])};
        if (!infos || !strchr(types, type)) continue;
        infos[found] = (nvmlProcessInfo_t){pid, (unsigned long long)NVML_VALUE_NOT_AVAILABLE, -1, -1};
        FILE *apps = capture(device, "-compute-apps.csv");
        char mark[32];
        snprintf(mark, sizeof mark, ", %u, ", pid);
        while (fgets(line, sizeof line, apps))
            if (strstr(line, mark) && strstr(line, " MiB")) infos[found].usedGpuMemory = strtoull(strrchr(line, ',') + 1, NULL, 10) * MIB;
        fclose(apps), found++;
    }
    if (file) fclose(file);
    return found;
}

#define PROCESSES(function, type, letter) \
    nvmlReturn_t function(nvmlDevice_t device, unsigned *room, type *infos) { \
        BEGIN(device->gpu); \
        nvmlProcessInfo_t all[64]; \
        unsigned found = processes(device, letter, all, NULL), fits = found <= *room; \
        for (unsigned at = 0; fits && at < found; at++) memcpy(&infos[at], &all[at], sizeof *infos); \
        return *room = found, fits ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE; \
    }

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device, nvmlProcessUtilizationSample_t *samples, unsigned *room, unsigned long long after) {
    BEGIN(device->gpu);
    nvmlProcessUtilizationSample_t all[64];
    unsigned found = processes(device, 0, NULL, all), fits = samples && found <= *room;
    for (unsigned at = 0; fits && at < found; at++) samples[at] = all[at], samples[at].timeStamp = after + 1;
    return *room = found, !found ? NVML_ERROR_NOT_FOUND : fits ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

static nvmlReturn_t memory(nvmlDevice_t device, nvmlMemory_v2_t *memory) {
    unsigned total, used, reserved;
    char own[32];
    if (device->instance >= 0 && profile(device, device->instance, own)) {
        nvmlProcessInfo_t info = {0};
        processes(device, 'C', &info, NULL);
        memory->total = atoi(strchr(own, '.') + 1) * 1024 * MIB, memory->used = info.usedGpuMemory, memory->reserved = 0;
    } else {
        TRY(number(device, "memory.total", 1, &total) ?: number(device, "memory.used", 1, &used) ?: number(device, "memory.reserved", 1, &reserved));
        memory->total = total * MIB, memory->used = used * MIB, memory->reserved = reserved * MIB;
    }
    return memory->free = memory->total - memory->used - memory->reserved, NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *result) {
    BEGIN(device->gpu);
    nvmlMemory_v2_t all;
    TRY(memory(device, &all));
    return *result = (nvmlMemory_t){.total = all.total, .free = all.free, .used = all.used + all.reserved}, NVML_SUCCESS;
}

#ifdef OLD_DRIVER
PROCESSES(nvmlDeviceGetComputeRunningProcesses, nvmlProcessInfo_v1_t, 'C')
PROCESSES(nvmlDeviceGetGraphicsRunningProcesses, nvmlProcessInfo_v1_t, 'G')
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long *bits) { return reasons(device, bits); }
#else
PROCESSES(nvmlDeviceGetComputeRunningProcesses_v3, nvmlProcessInfo_t, 'C')
PROCESSES(nvmlDeviceGetGraphicsRunningProcesses_v3, nvmlProcessInfo_t, 'G')

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long *bits) {
    BEGIN(device->gpu);
    return reasons(device, bits);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *result) {
    BEGIN(device->gpu);
    return result->version == nvmlMemory_v2 ? memory(device, result) : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending) {
    BEGIN(device->gpu);
    char text[16];
    TRY(cell(device, "mig.mode.current", text, sizeof text));
    return *current = *pending = !strcmp(text, "Enabled"), NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *most) { return *most = device ? 7 : 0, NVML_SUCCESS; }
nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned *id) { return *id = device->instance + 1, NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index, nvmlDevice_t *result) {
    char own[32];
    return profile(device, index, own) ? (*result = &devices[device->gpu][index + 1], NVML_SUCCESS) : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *support) {
    unsigned major = 0;
    if (support->version != NVML_GPM_SUPPORT_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return number(device, "compute_cap", 10, &major), support->isSupportedDevice = major >= 90, NVML_SUCCESS;
}
nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *sample) { return *sample = calloc(1, sizeof **sample), NVML_SUCCESS; }
nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) { return free(sample), NVML_SUCCESS; }

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t device, unsigned instance, nvmlGpmSample_t sample) {
    BEGIN(device->gpu);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return *sample = (struct nvmlGpmSample_st){now.tv_sec + now.tv_nsec / 1e9, instance}, NVML_SUCCESS;
}
nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample) { return nvmlGpmMigSampleGet(device, 0, sample); }

// A metric is its id, and a tenth of the instance's.
nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *request) {
    if (request->version != NVML_GPM_METRICS_GET_VERSION) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (request->sample2->seconds - request->sample1->seconds <= 0.1) return NVML_ERROR_INVALID_ARGUMENT;
    for (nvmlGpmMetric_t *metric = request->metrics; metric < request->metrics + request->numMetrics; metric++) {
        metric->value = metric->metricId + request->sample2->instance / 10.0;
        metric->nvmlReturn = metric->metricId == NVML_GPM_METRIC_DMMA_TENSOR_UTIL ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
    }
    return NVML_SUCCESS;
}
#endif
