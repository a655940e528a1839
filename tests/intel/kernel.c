// A stand-in for the kernel's side of i915's and xe's counters, preloaded in front of libc's ioctl, read and close.
// It reads each request through the real headers' structs, refuses what the kernel would, and writes it to a log.
//
// STAND_IN names a folder. `log` there gets a line of JSON for each request. A file `add`, `open` or `param57` makes
// that request fail with the errno in it; `reports`, `buffer` or `broken` makes the next read lose those, or fail.
// Every ioctl is interrupted once, and reads end in the middle of a report.
//
// The GPU has 5 of 6 subslices with 16 EUs each. It runs at 1 GHz and is busy half of the time, its EUs a quarter.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <i915_drm.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#if __has_include(<xe_drm.h>)
#include <xe_drm.h>
#endif

#define HERTZ 19200000
#define EUS 80
#define CONFIG_ID 42
#define AT(type, address) ((type *)(uintptr_t)(address))
#define CHECK(condition) do { if (!(condition)) return say("\"refused\": %d", __LINE__), -EINVAL; } while (0)

static int stream = -1, is_xe, size, status;
static uint64_t period, ticks, began;
static unsigned char pending[1024];
static size_t pending_from, pending_to;

static const char *path(const char *name) {
    static __thread char text[1024];
    snprintf(text, sizeof text, "%s/%s", getenv("STAND_IN"), name);
    return text;
}

static long setting(const char *name) {
    long value = 0;
    FILE *file = fopen(path(name), "r");
    if (file && fscanf(file, "%li", &value) != 1) value = 0;
    if (file) fclose(file);
    return value;
}

static void say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    FILE *file = fopen(path("log"), "a");
    fputc('{', file), vfprintf(file, format, arguments), fputs("}\n", file), fclose(file);
    va_end(arguments);
}

static int add_config(const char *uuid, int lists, const uint32_t *counts, const __u64 *pointers) {
    char *text;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    for (int list = 0; list < lists; list++) {
        fputs(list ? ", [" : "[", out);
        for (uint32_t at = 0; at < 2 * counts[list]; at++) fprintf(out, "%s%u", at ? ", " : "", AT(uint32_t, pointers[list])[at]);
        fputc(']', out);
    }
    fclose(out), say("\"add\": \"%.36s\", \"registers\": [%s]", uuid, text), free(text);
    return setting("add") ? -setting("add") : CONFIG_ID;
}

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (time.tv_sec * 1e9 + time.tv_nsec) * (setting("fast") ? 2 : 1) * HERTZ / 1e9;
}

static int open_stream(uint64_t config, uint64_t format, uint64_t exponent, uint64_t unit, int report_size) {
    say("\"open\": %lu, \"format\": %lu, \"exponent\": %lu, \"unit\": %lu", config, format, exponent, unit);
    if (setting("open") || stream >= 0) return stream >= 0 ? -EBUSY : -setting("open");
    size = report_size, period = 2ULL << exponent, began = now(), ticks = 0, pending_from = pending_to = 0;
    return stream = open("/dev/null", O_RDONLY);
}

static int i915(unsigned long request, void *argument) {
    switch (request) {
    case DRM_IOCTL_I915_GETPARAM: {
        drm_i915_getparam_t *get = argument;
        if (get->param == 57 && setting("param57")) return -setting("param57");
        if (get->param == I915_PARAM_CS_TIMESTAMP_FREQUENCY) return *get->value = setting("cs_hertz"), 0;
        CHECK(get->param == I915_PARAM_CHIPSET_ID || get->param == I915_PARAM_REVISION || get->param == 57);
#ifdef I915_PARAM_OA_TIMESTAMP_FREQUENCY
        _Static_assert(I915_PARAM_OA_TIMESTAMP_FREQUENCY == 57, "");
#endif
        return *get->value = get->param == 57 ? HERTZ : get->param == I915_PARAM_REVISION ? 3 : setting("pci"), 0;
    }
    case DRM_IOCTL_I915_QUERY: {
        struct drm_i915_query *query = argument;
        struct drm_i915_query_item *item = AT(struct drm_i915_query_item, query->items_ptr);
        CHECK(query->num_items == 1 && !query->flags && item->query_id == DRM_I915_QUERY_TOPOLOGY_INFO && !item->flags);
        struct drm_i915_query_topology_info head = {0, 1, 6, 16, 1, 1, 2, 2}, *info = AT(void, item->data_ptr);
        int needed = sizeof head + 14;
        CHECK(item->length == 0 || item->length >= needed);
        if (item->length) *info = head, memcpy(info->data, "\x01\x1f\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\0", 14);
        return item->length = needed, 0;
    }
    case DRM_IOCTL_I915_PERF_ADD_CONFIG: {
        struct drm_i915_perf_oa_config *config = argument;
        return add_config(config->uuid, 3, (uint32_t[]){config->n_mux_regs, config->n_boolean_regs, config->n_flex_regs},
                          (__u64[]){config->mux_regs_ptr, config->boolean_regs_ptr, config->flex_regs_ptr});
    }
    case DRM_IOCTL_I915_PERF_REMOVE_CONFIG:
        return say("\"remove\": %lu", *(uint64_t *)argument), 0;
    case DRM_IOCTL_I915_PERF_OPEN: {
        struct drm_i915_perf_open_param *param = argument;
        uint64_t values[11] = {0}, *pairs = AT(uint64_t, param->properties_ptr);
        for (uint32_t at = 0; at < param->num_properties; at++) {
            CHECK(pairs[2 * at] < 11);
            values[pairs[2 * at]] = pairs[2 * at + 1];
        }
        CHECK(param->flags == I915_PERF_FLAG_FD_CLOEXEC && values[DRM_I915_PERF_PROP_SAMPLE_OA] && !values[DRM_I915_PERF_PROP_CTX_HANDLE]);
        _Static_assert(I915_OA_FORMAT_A45_B8_C8 == 5 && I915_OA_FORMAT_A32u40_A4u32_B8_C8 == 10, "");
#if __has_include(<xe_drm.h>)
        _Static_assert(I915_OA_FORMAT_A24u40_A14u32_B8_C8 == 12 && I915_OAM_FORMAT_MPEC8u32_B8_C8 == 14 && DRM_I915_PERF_PROP_OA_ENGINE_CLASS == 9, "");
#endif
        uint64_t format = values[DRM_I915_PERF_PROP_OA_FORMAT];
        CHECK((format == 14) == (values[9] == I915_ENGINE_CLASS_VIDEO));
        return open_stream(values[DRM_I915_PERF_PROP_OA_METRICS_SET], format, values[DRM_I915_PERF_PROP_OA_EXPONENT], values[9], format == 14 ? 128 : 256);
    }
    }
    CHECK(0);
}

#if __has_include(<xe_drm.h>)
static int xe_query(struct drm_xe_device_query *query) {
    _Alignas(8) unsigned char answer[1024] = {0}, *end = answer;
    CHECK(!query->extensions && !query->reserved[0] && !query->reserved[1]);
    if (query->query == DRM_XE_DEVICE_QUERY_CONFIG) {
        struct drm_xe_query_config *config = (void *)answer;
        config->num_params = 1, config->info[DRM_XE_QUERY_CONFIG_REV_AND_DEVICE_ID] = 3 << 16 | setting("pci");
        end = (void *)&config->info[1];
    } else if (query->query == DRM_XE_DEVICE_QUERY_GT_TOPOLOGY) {
        int masks[][3] = {{0, DRM_XE_TOPO_DSS_GEOMETRY, 0x0f}, {0, DRM_XE_TOPO_DSS_COMPUTE, 0x1c}, {0, DRM_XE_TOPO_L3_BANK, 0x33},
                          {0, DRM_XE_TOPO_SIMD16_EU_PER_DSS, 0xffff}, {1, DRM_XE_TOPO_DSS_COMPUTE, 0xe0}};
        for (int at = 0; at < 5; at++) {
            struct drm_xe_query_topology_mask *mask = (void *)end;
            mask->gt_id = masks[at][0], mask->type = masks[at][1], mask->num_bytes = 12, memcpy(mask->mask, &masks[at][2], 4);
            end = mask->mask + 12;
        }
    } else {
        CHECK(query->query == DRM_XE_DEVICE_QUERY_OA_UNITS);
        struct drm_xe_query_oa_units *units = (void *)answer;
        units->num_oa_units = 4, end = (void *)units->oa_units;
        for (int at = 0; at < 4; at++) {
            struct drm_xe_oa_unit *unit = (void *)end;
            unit->oa_unit_id = 5 + at, unit->oa_unit_type = at ? DRM_XE_OA_UNIT_TYPE_OAM : DRM_XE_OA_UNIT_TYPE_OAG;
            if (at == 1) unit->oa_unit_type = 2; /* OAM_SAG, which came after this header. */
            unit->oa_timestamp_freq = HERTZ, unit->num_engines = 3 - at, end = (void *)&unit->eci[unit->num_engines];
        }
    }
    CHECK(query->size == 0 || query->size == end - answer);
    if (query->size) memcpy(AT(void, query->data), answer, query->size);
    return query->size = end - answer, 0;
}

static int xe(unsigned long request, void *argument) {
    if (request == DRM_IOCTL_XE_DEVICE_QUERY) return xe_query(argument);
    if (request == DRM_XE_OBSERVATION_IOCTL_STATUS) {
        *(struct drm_xe_oa_stream_status *)argument = (struct drm_xe_oa_stream_status){
            .oa_status = status == DRM_I915_PERF_RECORD_OA_REPORT_LOST ? DRM_XE_OASTATUS_REPORT_LOST : DRM_XE_OASTATUS_BUFFER_OVERFLOW};
        return 0;
    }
    struct drm_xe_observation_param *param = argument;
    CHECK(request == DRM_IOCTL_XE_OBSERVATION && !param->extensions && param->observation_type == DRM_XE_OBSERVATION_TYPE_OA);
    if (param->observation_op == DRM_XE_OBSERVATION_OP_REMOVE_CONFIG) return say("\"remove\": %lu", *AT(uint64_t, param->param)), 0;
    if (param->observation_op == DRM_XE_OBSERVATION_OP_ADD_CONFIG) {
        struct drm_xe_oa_config *config = AT(void, param->param);
        CHECK(!config->extensions);
        return add_config(config->uuid, 1, &config->n_regs, &config->regs_ptr);
    }
    CHECK(param->observation_op == DRM_XE_OBSERVATION_OP_STREAM_OPEN);
    uint64_t values[6] = {0};
    for (struct drm_xe_ext_set_property *node = AT(void, param->param); node; node = AT(void, node->base.next_extension)) {
        CHECK(node->base.name == DRM_XE_OA_EXTENSION_SET_PROPERTY && !node->base.pad && !node->pad && !node->reserved[0] && !node->reserved[1]);
        CHECK(node->property < 6);
        values[node->property] = node->value;
    }
    uint64_t format = values[DRM_XE_OA_PROPERTY_OA_FORMAT], type = format & DRM_XE_OA_FORMAT_MASK_FMT_TYPE;
    CHECK(values[DRM_XE_OA_PROPERTY_SAMPLE_OA] && (type == DRM_XE_OA_FMT_TYPE_OAG || type == DRM_XE_OA_FMT_TYPE_OAM_MPEC || type == DRM_XE_OA_FMT_TYPE_PEC));
    return open_stream(values[DRM_XE_OA_PROPERTY_OA_METRIC_SET], format, values[DRM_XE_OA_PROPERTY_OA_PERIOD_EXPONENT], values[DRM_XE_OA_PROPERTY_OA_UNIT_ID],
                       type == DRM_XE_OA_FMT_TYPE_PEC ? 576 : type == DRM_XE_OA_FMT_TYPE_OAG ? 256 : 128);
}
#else
#define xe(request, argument) -ENOTTY
#endif

int ioctl(int fd, unsigned long request, ...) {
    static __thread int was_interrupted;
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (fd != stream && _IOC_TYPE(request) != DRM_IOCTL_BASE) return ((int (*)(int, unsigned long, void *))dlsym(RTLD_NEXT, "ioctl"))(fd, request, argument);
    is_xe = setting("xe");
    int result = (was_interrupted = !was_interrupted) ? -EINTR : is_xe ? xe(request, argument) : i915(request, argument);
    return result < 0 ? (errno = -result, -1) : result;
}

// The report at these ticks. All counters begin just below where they wrap.
static void write_report(unsigned char *report) {
    uint64_t cycles = ticks * 625 / 12, start = -300000000, *longs = (void *)report;
    uint32_t *words = (void *)report;
    memset(report, 0, size);
    if (size == 256) {
        words[0] = 1 << 19 | 1 << 16, words[1] = ticks - HERTZ / 4, words[2] = 0x77, words[3] = start + cycles;
        uint64_t busy = start + cycles / 2, active = start + cycles * EUS / 4;
        words[4] = busy, report[160] = busy >> 32, words[4 + 7] = active, report[160 + 7] = active >> 32;
        return;
    }
    longs[0] = 1 << 19 | (size == 128) << 16, longs[1] = ticks - HERTZ / 4, longs[2] = 0x77, longs[3] = start + cycles;
    if (size == 128) words[8] = start + cycles / 2;
    for (int at = 0; size == 576 && at < 64; at++) longs[4 + at] = start + (at == 32 ? cycles / 2 : cycles * EUS / 4);
}

ssize_t read(int fd, void *buffer, size_t room) {
    static int calls;
    if (fd != stream || fd < 0) return ((ssize_t(*)(int, void *, size_t))dlsym(RTLD_NEXT, "read"))(fd, buffer, room);
    if (!(fcntl(fd, F_GETFL) & O_NONBLOCK) || !(fcntl(fd, F_GETFD) & FD_CLOEXEC)) return errno = EBADF, -1;
    if (++calls % 5 == 0) return errno = EINTR, -1;
    size_t given = 0, header_size = is_xe ? 0 : sizeof(struct drm_i915_perf_record_header);
    if (pending_from == pending_to) {
        if (!unlink(path("broken"))) return errno = ENODEV, -1;
        status = !unlink(path("reports")) ? DRM_I915_PERF_RECORD_OA_REPORT_LOST : !unlink(path("buffer")) ? DRM_I915_PERF_RECORD_OA_BUFFER_LOST : 0;
        if (status) ticks += period;
        if (status && is_xe) return errno = EIO, -1;
        if (status) return memcpy(buffer, &(struct drm_i915_perf_record_header){status, 0, header_size}, header_size), header_size;
    }
    for (uint64_t until = now() - began; given < room && given < 5000;) {
        if (pending_from == pending_to) {
            if (ticks + period > until) break;
            ticks += period, pending_from = 0, pending_to = header_size + size;
            memcpy(pending, &(struct drm_i915_perf_record_header){DRM_I915_PERF_RECORD_SAMPLE, 0, pending_to}, header_size);
            write_report(pending + header_size);
        }
        ((unsigned char *)buffer)[given++] = pending[pending_from++];
    }
    return given ? (ssize_t)given : (errno = EAGAIN, -1);
}

int close(int fd) {
    if (fd == stream && fd >= 0) say("\"close\": true"), stream = -1;
    return ((int (*)(int))dlsym(RTLD_NEXT, "close"))(fd);
}
