/* What the probes need of Linux, declared here so that building them needs no headers. */

typedef unsigned char u8;
typedef unsigned short u16;
typedef int s32;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef _Bool bool;

#define SECTION(name) __attribute__((section(name), used))
#define SHARED static __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))

/* The helpers, by their numbers in linux/bpf.h. */
static void *(*const lookup)(void *map, const void *key) = (void *)1;
static long (*const update)(void *map, const void *key, const void *value, u64 flags) = (void *)2;
static long (*const delete)(void *map, const void *key) = (void *)3;
static u64 (*const now)(void) = (void *)5;
static long (*const read_user)(void *to, u32 size, u64 from) = (void *)112;
static long (*const read_kernel)(void *to, u32 size, const void *from) = (void *)113;
static long (*const ids_in_namespace)(u64 device, u64 inode, u32 *tid_and_pid, u32 size) = (void *)120;
static void *(*const reserve)(void *ring, u64 size, u64 flags) = (void *)131;
static void (*const submit)(void *entry, u64 flags) = (void *)132;
static struct task_struct *(*const current)(void) = (void *)158;

enum { HASH = 1, ARRAY = 2, LRU_HASH = 9, RING = 27 };
enum { IF_ABSENT = 1 };
enum { NO_WAKEUP = 1 };
enum { EEXIST = 17, PF_KTHREAD = 0x200000, S_IFMT = 0170000 };

#define MAP(name, kind, key_type, value_type, most) \
    struct {                                        \
        int (*type)[kind];                          \
        key_type *key;                              \
        value_type *value;                          \
        int (*max_entries)[most];                   \
    } name SECTION(".maps")

/* The loader finds each of these fields by its name in the running kernel's BTF. */
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct inode {
    u16 i_mode;
    u32 i_rdev;
};
struct file {
    struct inode *f_inode;
};
struct fdtable {
    u32 max_fds;
    struct file **fd;
};
struct files_struct {
    struct fdtable *fdt;
};
struct thread_info {
    u32 status;
};
struct task_struct {
    struct thread_info thread_info;
    u32 flags;
    s32 pid;
    s32 tgid;
    char comm[16];
    struct task_struct *group_leader;
    struct files_struct *files;
};
struct pt_regs {
    s32 syscallno;
};
#pragma clang attribute pop

/* Registers, by their positions in a pt_regs. */
#if defined(FOR_x86_64)
enum { FIRST = 14, SECOND = 13, THIRD = 12, FOURTH = 11, RESULT = 10, IOCTL = 16 };
enum { FIRST_32 = 5, SECOND_32 = 11, THIRD_32 = 12 };
#define SYSCALL(registers) ((s32)(registers)[15])
#define IS_32_BIT(registers) (current()->thread_info.status & 2)
#elif defined(FOR_aarch64)
enum { FIRST, SECOND, THIRD, FOURTH, RESULT = 0, IOCTL = 29 };
enum { FIRST_32, SECOND_32, THIRD_32 };
#define SYSCALL(registers) (((struct pt_regs *)(registers))->syscallno)
#define IS_32_BIT(registers) ((registers)[33] & 0x10)
#endif
enum { IOCTL_32 = 54 };
