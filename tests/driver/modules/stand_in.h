/* What the stand-ins for NVIDIA's four modules share. With OLD they have the entry points of an early 535. */
#include <linux/cdev.h>
#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/uaccess.h>

/* A function that keeps its name and its arguments, so that it can be probed. */
#define PROBED __attribute__((noipa))

static inline void take_ms(unsigned ms) {
    if (ms) usleep_range(ms * 1000, ms * 1000 + 10);
}

static inline int serve(struct cdev *device, const struct file_operations *operations, dev_t first, unsigned count) {
    cdev_init(device, operations);
    return cdev_add(device, first, count);
}

/* Open, close and mmap, which take 1, 2 and 3 ms. */
#define SIMPLE_ENTRIES(open, close, mmap)                                                     \
    static PROBED int open(struct inode *inode, struct file *file) { return take_ms(1), 0; }  \
    static PROBED int close(struct inode *inode, struct file *file) { return take_ms(2), 0; } \
    static PROBED int mmap(struct file *file, struct vm_area_struct *area) { return take_ms(3), 0; }

bool nvkms_ioctl_from_kapi(void *open, u32 command, void *parameters, size_t size);

MODULE_LICENSE("Dual MIT/GPL");
