/* A stand-in for nvidia.ko, with two GPUs. The flags of a control say what it does, and for how many ms.
 *
 * The first GPU has minor 1 and instance 1, so that neither passes for a GPU's number. */
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/workqueue.h>

#include "stand_in.h"

enum { NOTHING, SLOW, WRITE_LOCK, READ_LOCK, RPC, GPU_LOCK, XID, BACKGROUND_RPC, BOTH_LOCKS, DECOY };
enum { NOT_SUPPORTED = 0x56, UNKNOWN_CONTROL = 0x2080fffe };

struct slot {
    u32 function, sequence;
    u64 data[2], start, end;
};
static struct gpu {
    struct slot rpcs[128], events[128];
    unsigned next[2];
    struct semaphore wakeup;
    atomic_t users;
} gpus[2];
static DECLARE_RWSEM(api_lock);
static char rules[512] = "as-it-was";
module_param_string(rules, rules, sizeof rules, 0444);

PROBED void *os_mem_set(void *bytes, u8 value, u32 length) { return memset(bytes, value, length); }
PROBED int os_get_current_time(u64 *us) { return *us = ktime_get_real_ns() / 1000, 0; }
PROBED int os_acquire_rwlock_read(void *lock) { return down_read(lock), 0; }
PROBED int os_acquire_rwlock_write(void *lock) { return down_write(lock), 0; }
PROBED void os_release_rwlock_read(void *lock) { up_read(lock); }
PROBED void os_release_rwlock_write(void *lock) { up_write(lock); }
PROBED int os_acquire_semaphore(void *semaphore) { return down(semaphore), 0; }
PROBED int os_release_semaphore(void *semaphore) { return up(semaphore), 0; }

static struct slot *begin(struct gpu *gpu, u32 function, u64 data) {
    bool is_event = function >= 0x1000;
    struct slot *slot = (is_event ? gpu->events : gpu->rpcs) + gpu->next[is_event]++ % 128;
    u64 now;
    os_mem_set(slot, 0, sizeof *slot);
    slot->function = function;
    os_get_current_time(&now);
    slot->start = now;
    slot->data[0] = data;
    return slot;
}

/* An event of the firmware arrives while the reply is awaited. */
static void rpc(struct gpu *gpu, u32 command, unsigned ms) {
    struct slot *slot = begin(gpu, 76, command);
    if (ms) os_get_current_time(&begin(gpu, 0x1008, 0)->end);
    take_ms(ms);
    os_get_current_time(&slot->end);
}

static void in_background(struct work_struct *work) { rpc(&gpus[0], 0x20800102, 4); }
static DECLARE_WORK(background, in_background);

/* As in the real one, a lock that is free is taken without the semaphore. */
static void with_gpu_lock(struct gpu *gpu, unsigned ms) {
    if (atomic_inc_return(&gpu->users) > 1) os_acquire_semaphore(&gpu->wakeup);
    take_ms(ms);
    if (atomic_dec_return(&gpu->users) > 0) os_release_semaphore(&gpu->wakeup);
}

/* The last bit of an object's handle is its GPU. */
static u32 control(u32 *words) {
    static struct slot decoy;
    void __user *details = u64_to_user_ptr(*(u64 *)&words[4]);
    struct gpu *gpu = &gpus[words[1] & 1];
    u32 command = words[2], action = words[3] >> 16, ms = words[3] & 0xffff, first = 0;
    if (command == UNKNOWN_CONTROL) return NOT_SUPPORTED;
    if (command == 0x121 || command == 0x205) {
        if (words[6] != (command == 0x121 ? 520 : 32) || get_user(first, (u32 __user *)details)) return 0x1f;
        if (command == 0x205) return put_user(first == 0x100, (u32 __user *)details + 2);
        return first ? copy_from_user(rules, details + 8, 512) : copy_to_user(details + 8, rules, 512);
    }
    if (action == SLOW) take_ms(ms);
    if (action == WRITE_LOCK || action == BOTH_LOCKS) {
        os_acquire_rwlock_write(&api_lock);
        action == BOTH_LOCKS ? with_gpu_lock(gpu, ms) : take_ms(ms);
        os_release_rwlock_write(&api_lock);
    }
    if (action == READ_LOCK) {
        os_acquire_rwlock_read(&api_lock);
        take_ms(ms);
        os_release_rwlock_read(&api_lock);
    }
    if (action == RPC) rpc(gpu, command, ms);
    if (action == GPU_LOCK) with_gpu_lock(gpu, ms);
    if (action == XID) pr_warn("NVRM: Xid (PCI:0000:%02x:00): 119, pid=1, Timeout waiting for RPC\n", 1 + (words[1] & 1));
    if (action == BACKGROUND_RPC) schedule_work(&background);
    /* Other memory that is used as a slot is, but for its times. */
    if (action == DECOY) {
        u64 now;
        os_mem_set(&decoy, 0, sizeof decoy);
        decoy.function = 76;
        os_get_current_time(&now);
        decoy.start = 5, decoy.end = 7;
    }
    return 0;
}

static long list_cards(void __user *argument) {
    for (u32 at = 0; at < 2; at++) {
        u32 card[18] = {[0] = 1, [2] = at + 1, [4] = 0x100 * (at + 1), [14] = 1 - at};
        if (copy_to_user(argument + at * sizeof card, card, sizeof card)) return -EFAULT;
    }
    return 0;
}

static long dispatch(unsigned request, unsigned long address) {
    void __user *argument = (void __user *)address;
    unsigned escape = _IOC_NR(request), size = _IOC_SIZE(request);
    u32 words[18] __aligned(8) = {};
    if (escape == 0xd3) {
        if (copy_from_user(words, argument, 16)) return -EFAULT;
        escape = words[0], size = words[1], argument = u64_to_user_ptr(*(u64 *)&words[2]);
    }
    if (escape == 0xc8) return list_cards(argument);
    if (escape > 0xe0 || size > sizeof words) return -EINVAL;
    if (copy_from_user(words, argument, size)) return -EFAULT;
    if (escape == 0x2a) words[7] = control(words);
    if (escape == 0x2b && words[3] == 0x41) words[2] = 0xc1d00000 + current->tgid;
    return copy_to_user(argument, words, size) ? -EFAULT : 0;
}

SIMPLE_ENTRIES(nvidia_open, nvidia_close, nvidia_mmap)

#ifdef OLD
MODULE_VERSION("535.54.03");
static PROBED int nvidia_ioctl(struct inode *inode, struct file *file, unsigned request, unsigned long argument) {
    return dispatch(request, argument);
}
static PROBED long nvidia_frontend_unlocked_ioctl(struct file *file, unsigned request, unsigned long argument) {
    return nvidia_ioctl(file_inode(file), file, request, argument);
}
static PROBED long nvidia_frontend_compat_ioctl(struct file *file, unsigned request, unsigned long argument) {
    return nvidia_ioctl(file_inode(file), file, request, argument);
}
#define IOCTLS .unlocked_ioctl = nvidia_frontend_unlocked_ioctl, .compat_ioctl = nvidia_frontend_compat_ioctl
#else
MODULE_VERSION("575.64.05");
static PROBED long nvidia_unlocked_ioctl(struct file *file, unsigned request, unsigned long argument) {
    return dispatch(request, argument);
}
#define IOCTLS .unlocked_ioctl = nvidia_unlocked_ioctl, .compat_ioctl = nvidia_unlocked_ioctl
#endif

static const struct file_operations operations = {.open = nvidia_open, .release = nvidia_close, .mmap = nvidia_mmap, IOCTLS};

static int show(struct seq_file *file, void *unused) { return seq_puts(file, file->private), 0; }

static int __init start(void) {
    static struct cdev of_gpus, of_all;
    struct proc_dir_entry *own = proc_mkdir("driver/nvidia", NULL), *list = proc_mkdir("gpus", own);
    proc_create_single_data("version", 0, own, show, "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64\n");
    for (int at = 0; at < 2; at++) {
        sema_init(&gpus[at].wakeup, 0);
        proc_create_single_data("information", 0, proc_mkdir(at ? "0000:02:00.0" : "0000:01:00.0", list), show,
                                at ? "Model: \t\t Second\nGPU Firmware: \t 1.2\n" : "Model: \t\t First\nGPU Firmware: \t 1.2\n");
    }
    return serve(&of_gpus, &operations, MKDEV(195, 0), 2) ?: serve(&of_all, &operations, MKDEV(195, 255), 1);
}
module_init(start);
