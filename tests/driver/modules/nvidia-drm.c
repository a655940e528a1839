/* A stand-in for nvidia-drm.ko on the real DRM core: card0 is the second GPU's, and card1 another vendor's. */
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_ioctl.h>
#include <linux/platform_device.h>

#include "stand_in.h"

/* A vertical blank takes 100 ms, and the flip of a commit as many as it has objects. */
static PROBED long nv_drm_ioctl(struct file *file, unsigned request, unsigned long argument) {
    u32 objects;
    if (request == DRM_IOCTL_WAIT_VBLANK) return take_ms(100), 0;
    if (request != DRM_IOCTL_MODE_ATOMIC) return drm_ioctl(file, request, argument);
    return get_user(objects, (u32 __user *)argument + 1) ?: nvkms_ioctl_from_kapi(NULL, 15, NULL, objects) - 1;
}
static PROBED int nv_drm_mmap(struct file *file, struct vm_area_struct *area) { return take_ms(3), 0; }

static const struct file_operations operations[] = {
    {.open = drm_open, .release = drm_release, .compat_ioctl = drm_compat_ioctl, .unlocked_ioctl = nv_drm_ioctl, .mmap = nv_drm_mmap},
    {.open = drm_open, .release = drm_release, .compat_ioctl = drm_compat_ioctl, .unlocked_ioctl = drm_ioctl},
};
static const struct drm_driver drivers[] = {
    {.fops = &operations[0], .name = "nvidia-drm", .desc = "-", .date = "-"},
    {.fops = &operations[1], .name = "other", .desc = "-", .date = "-"},
};
static struct platform_driver owners[] = {{.driver.name = "nvidia"}, {.driver.name = "other"}};

static int __init start(void) {
    for (int at = 0; at < 2; at++) {
        struct platform_device *device = platform_device_alloc(at ? "0000:03:00.0" : "0000:02:00.0", PLATFORM_DEVID_NONE);
        device->driver_override = owners[at].driver.name;
        if (platform_driver_register(&owners[at]) || platform_device_add(device)) return -ENODEV;
        if (drm_dev_register(drm_dev_alloc(&drivers[at], &device->dev), 0)) return -ENODEV;
    }
    return 0;
}
module_init(start);
