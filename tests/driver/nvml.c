/* As much of NVML as `stutter` asks. Like the real one it calls the driver. The p-state is that in /tmp/pstate. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

static int node;

int nvmlInit_v2(void) { return (node = open("/dev/nvidiactl", O_RDWR | O_CLOEXEC)) < 0 ? 9 : 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = 2, 0; }
/* In another order than the driver's. */
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *bus) { return *bus = 2 - index, 0; }
int nvmlDeviceGetPciInfo_v3(long bus, unsigned *info) { return info[5] = bus, 0; }
int nvmlDeviceGetUtilizationRates(long bus, unsigned *rates) { return rates[0] = 40 * bus, rates[1] = 7, 0; }
int nvmlDeviceGetBAR1MemoryInfo(long bus, unsigned long *bytes) { return bytes[0] = 256, bytes[1] = 200, bytes[2] = 56, 0; }
int nvmlDeviceGetCurrentClocksThrottleReasons(long bus, unsigned long *reasons) { return *reasons = bus == 2 ? 4 : 0, 0; }

int nvmlDeviceGetPerformanceState(long bus, unsigned *state) {
    unsigned control[8] = {1, 2, 0x20802068};
    ioctl(node, 0xc020462a, control);
    FILE *file = fopen("/tmp/pstate", "r");
    if (!file || bus == 2 || fscanf(file, "%u", state) != 1) *state = 0;
    return file ? fclose(file) : 0;
}

/* This is what makes a monitor cause stutter. */
int nvmlDeviceGetComputeRunningProcesses_v3(void) { return fclose(fopen("asked-for-processes", "w")), 3; }
