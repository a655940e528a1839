/* A stand-in for nvidia-uvm.ko, whose major is the kernel's choice. */
#include "stand_in.h"

SIMPLE_ENTRIES(uvm_open_entry, uvm_release_entry, uvm_mmap_entry)

static PROBED long uvm_unlocked_ioctl_entry(struct file *file, unsigned request, unsigned long argument) {
    return take_ms(4), 0;
}

static const struct file_operations operations = {
    .open = uvm_open_entry, .release = uvm_release_entry, .mmap = uvm_mmap_entry,
    .unlocked_ioctl = uvm_unlocked_ioctl_entry, .compat_ioctl = uvm_unlocked_ioctl_entry,
};

static int __init start(void) {
    static struct cdev device;
    dev_t first;
    return alloc_chrdev_region(&first, 0, 2, "nvidia-uvm") ?: serve(&device, &operations, first, 2);
}
module_init(start);
