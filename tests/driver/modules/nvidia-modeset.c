/* A stand-in for nvidia-modeset.ko. A command takes as many ms as its size says. */
#include "stand_in.h"

SIMPLE_ENTRIES(nvkms_open, nvkms_close, nvkms_mmap)

PROBED bool nvkms_ioctl_from_kapi(void *open, u32 command, void *parameters, size_t size) { return take_ms(size), true; }
EXPORT_SYMBOL(nvkms_ioctl_from_kapi);

static PROBED int nvkms_ioctl(struct inode *inode, struct file *file, unsigned request, unsigned long argument) {
    u32 size;
    if (request != 0xc0106d00 || get_user(size, (u32 __user *)argument + 1)) return -ENOTTY;
    return take_ms(size), 0;
}

#ifdef OLD
#define nvkms_unlocked_ioctl through_the_front_end
#endif
static PROBED long nvkms_unlocked_ioctl(struct file *file, unsigned request, unsigned long argument) {
    return nvkms_ioctl(file_inode(file), file, request, argument);
}

static const struct file_operations operations = {
    .open = nvkms_open, .release = nvkms_close, .mmap = nvkms_mmap,
    .unlocked_ioctl = nvkms_unlocked_ioctl, .compat_ioctl = nvkms_unlocked_ioctl,
};

static int __init start(void) {
    static struct cdev device;
    return serve(&device, &operations, MKDEV(195, 254), 1);
}
module_init(start);
