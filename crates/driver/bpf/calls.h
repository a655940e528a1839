/* Times the driver's entry points, by kprobes, or its ioctls, by the tracepoints of system calls. */

/* src/live/probes.rs reads `start` and `flags`. */
struct call {
    u64 start, argument;
    /* The slot of its last RPC. */
    u64 slot;
    u32 request, device;
    u8 operation, flags, module;
};
/* Calls nest, as from drm into modeset, so the key is a thread and a module. */
MAP(calls, HASH, u64, struct call, 16384);
/* The module of each device node, by its type and number, with AS_SYSCALL where no kprobe times its ioctls. */
MAP(nodes, HASH, u64, u8, 1024);

enum { ALLOC = 0x462b, XFER = 0x46d3, COMMIT = 0x64bc, DEVICE_CLASS = 0x80, AS_SYSCALL = 0x80, ANY_SYSCALL = 0xff };

INLINE u64 key_of(struct task_struct *task, u8 module) {
    return (u64)task->pid << 8 | module;
}

INLINE u64 node_of_inode(struct inode *inode) {
    u16 mode = 0;
    u32 number = 0;
    read_kernel(&mode, sizeof mode, &inode->i_mode);
    read_kernel(&number, sizeof number, &inode->i_rdev);
    return (u64)(mode & S_IFMT) << 32 | number;
}

INLINE u64 node_of_file(struct file *file) {
    struct inode *inode = 0;
    read_kernel(&inode, sizeof inode, &file->f_inode);
    return node_of_inode(inode);
}

INLINE int remember(u64 key, struct call *call) {
    call->start = now();
    long error = update(&calls, &key, call, IF_ABSENT);
    if (!error) return 0;
    /* The kernel had no room to probe the return of this thread's last call, or we have none for this one. */
    struct call *last = lookup(&calls, &key);
    if ((last ? last : call)->flags & WANTED) count_lost();
    if (error == -EEXIST) update(&calls, &key, call, 0);
    return 0;
}

SHARED int enter(u8 module, u8 operation, u64 node, u32 request, u64 argument) {
    struct task_struct *task = current();
    bool wanted = is_wanted(task);
    /* Any call may hold a lock for which a wanted one waits. */
    if (!wanted && !settings.has_locks) return 0;
    struct call call = {0, argument, 0, request, node, operation, wanted ? WANTED : 0, module};
    return remember(key_of(task, module), &call);
}

/* The driver answers within the parameters, so they are read late. */
SHARED void add_call(struct event *event, struct call *call) {
    u64 from = call->argument;
    u32 request = call->request;
    u64 size = call->operation == DO_IOCTL && call->module != UVM ? request >> 16 & 0x3fff : 0;
    /* Whether nvidia-drm's call of modeset may wait shows in the flags of the commit that it is within. */
    u64 key = key_of(current(), DRM);
    struct call *outer = call->operation == FROM_KERNEL ? lookup(&calls, &key) : 0;
    if (outer && (u16)outer->request == COMMIT) from = outer->argument, size = 4;
    struct { u32 escape, size; u64 pointer; } transfer;
    if ((u16)request == XFER && size == sizeof transfer && !read_user(&transfer, sizeof transfer, from)) {
        from = transfer.pointer;
        size = transfer.size < 0x3fff ? transfer.size : 0x3fff;
        request = 0xc0004600 | size << 16 | (u8)transfer.escape;
    }
    event->module = call->module;
    event->operation = call->operation;
    event->device = call->device;
    event->request = request;
    /* Or the compiler checks one copy of the size, and passes another. */
    asm volatile("" : "+r"(size));
    if (size > sizeof event->parameters) size = sizeof event->parameters;
    if (!size || read_user(event->parameters, size, from)) return;
    event->length = size;
    if ((u16)request == ALLOC && size >= 24 && *(u32 *)&event->parameters[12] == DEVICE_CLASS) {
        u64 details = *(u64 *)&event->parameters[16];
        if (read_user(&event->instance, sizeof event->instance, details) && details) event->instance = -1;
    }
}

SHARED int leave(u8 module, s32 result) {
    struct task_struct *task = current();
    u64 key = key_of(task, module);
    struct call *call = lookup(&calls, &key);
    if (!call) return 0;
    struct event *event = call->flags & WANTED ? begin(task, CALL, call->start, now()) : 0;
    if (event) {
        add_call(event, call);
        event->result = result;
        event->address = call->slot;
        send(event);
    }
    delete(&calls, &key);
    return 0;
}

/* The innermost call that the thread is in. */
SHARED struct call *call_of(struct task_struct *task) {
    const u8 modules[] = {NVIDIA, MODESET, UVM, DRM};
#pragma unroll
    for (int at = 0; at < 4; at++) {
        u64 key = key_of(task, modules[at]);
        struct call *call = lookup(&calls, &key);
        if (call) return call;
    }
    return 0;
}

/* Some of nvidia-drm's entry points are those of every DRM driver. */
INLINE int enter_if_ours(u8 module, u8 operation, u64 node, u32 request, u64 argument) {
    u8 *known = module == DRM ? lookup(&nodes, &node) : &module;
    return known && *known == module ? enter(module, operation, node, request, argument) : 0;
}

#define PROBE(name) SECTION("kprobe") int name(u64 *r)
#define RETURN_PROBE(name) SECTION("kretprobe") int name(u64 *r)
#define OF_FILE(at) node_of_file((void *)r[at])
#define OF_INODE(at) node_of_inode((void *)r[at])
#define PROBES(name, module)                                                                          \
    PROBE(name##_ioctl) { return enter_if_ours(module, DO_IOCTL, OF_FILE(FIRST), r[SECOND], r[THIRD]); } \
    PROBE(name##_open) { return enter_if_ours(module, DO_OPEN, OF_INODE(FIRST), 0, 0); }              \
    PROBE(name##_close) { return enter_if_ours(module, DO_CLOSE, OF_INODE(FIRST), 0, 0); }            \
    PROBE(name##_mmap) { return enter_if_ours(module, DO_MMAP, OF_FILE(FIRST), 0, 0); }               \
    RETURN_PROBE(name##_return) { return leave(module, r[RESULT]); }

PROBES(nvidia, NVIDIA)
PROBES(modeset, MODESET)
PROBES(drm, DRM)
PROBES(uvm, UVM)
/* Older drivers pass the inode first. */
PROBE(nvidia_old) { return enter(NVIDIA, DO_IOCTL, OF_INODE(FIRST), r[THIRD], r[FOURTH]); }
PROBE(modeset_old) { return enter(MODESET, DO_IOCTL, OF_INODE(FIRST), r[THIRD], r[FOURTH]); }
/* nvidia-drm's calls of modeset, which return whether they succeeded. */
PROBE(kapi) { return enter(MODESET, FROM_KERNEL, 0, r[SECOND], 0); }
RETURN_PROBE(kapi_return) { return leave(MODESET, (u8)r[RESULT] ? 0 : -1); }

SECTION("tp_btf/sys_enter") int on_syscall(u64 *arguments) {
    u64 *r = (void *)arguments[0];
    s32 number = arguments[1];
    if (number != IOCTL && number != IOCTL_32) return 0;
    bool is_32_bit = IS_32_BIT(r);
    struct task_struct *task = current();
    if (number != (is_32_bit ? IOCTL_32 : IOCTL) || !is_wanted(task)) return 0;
    /* Volatile, or the compiler makes an offset of the condition, which the kernel refuses. */
    const volatile u64 *each = r;
    u64 wide[] = {each[FIRST], each[SECOND], each[THIRD]}, narrow[] = {each[FIRST_32], each[SECOND_32], each[THIRD_32]};
    u32 descriptor = is_32_bit ? narrow[0] : wide[0], request = is_32_bit ? narrow[1] : wide[1];
    u64 argument = is_32_bit ? (u32)narrow[2] : wide[2];

    struct fdtable *table = task->files->fdt;
    struct file *file = 0;
    if (descriptor >= table->max_fds || read_kernel(&file, sizeof file, table->fd + descriptor) || !file) return 0;
    u64 node = node_of_file(file);
    u8 *module = lookup(&nodes, &node);
    if (!module || !(*module & AS_SYSCALL)) return 0;
    struct call call = {0, argument, 0, request, node, DO_IOCTL, WANTED, *module & ~AS_SYSCALL};
    return remember(key_of(task, ANY_SYSCALL), &call);
}

SECTION("tp_btf/sys_exit") int on_return(u64 *arguments) {
    s32 number = SYSCALL((u64 *)arguments[0]);
    return number == IOCTL || number == IOCTL_32 ? leave(ANY_SYSCALL, arguments[1]) : 0;
}
