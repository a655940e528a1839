/* What the probes send, and whose events they send. src/raw.rs and src/live/probes.rs mirror these layouts. */

enum type { CALL, RPC, WAIT, HOLD };
enum module { NVIDIA, MODESET, DRM, UVM, NODE };
enum operation { NO_CALL, DO_IOCTL, DO_OPEN, DO_CLOSE, DO_MMAP, FROM_KERNEL };
enum flag { SEMAPHORE = 1, WANTED = 2 };

struct event {
    u64 start, end;
    /* A lock, or a slot of an RPC. */
    u64 address;
    u32 pid, tid;
    u8 type, module, operation, flags;
    u32 request;
    s32 result;
    u32 device;
    /* The bytes of `parameters` that were read. */
    u32 length;
    /* Of a new device object. */
    u32 instance;
    u64 process[2], thread[2];
    u8 parameters[72];
};

enum { MOST_FILTERS = 16 };
struct settings {
    u64 namespace_device, namespace_inode;
    u64 least_lock_ns;
    u32 own_pid;
    u8 follows, has_locks, pid_count, name_count;
    u32 pids[MOST_FILTERS];
    /* Lists that end with an empty name. */
    u64 names[MOST_FILTERS][2], excluded[MOST_FILTERS][2];
};
const volatile struct settings settings = {};

struct {
    int (*type)[RING];
    int (*max_entries)[32 << 20];
} events SECTION(".maps");
MAP(lost, ARRAY, u32, u64, 1);
MAP(stopped, ARRAY, u32, u8, 1);
/* The descendants of gpusight, by the kernel's own pids. */
MAP(followed, LRU_HASH, s32, u8, 65536);

INLINE void count_lost(void) {
    u32 only = 0;
    u64 *count = lookup(&lost, &only);
    if (count) __sync_fetch_and_add(count, 1);
}

/* As gpusight sees them, which differs in a container. */
INLINE void ids_of(struct task_struct *task, u32 *ids) {
    if (settings.namespace_inode && !ids_in_namespace(settings.namespace_device, settings.namespace_inode, ids, 8)) return;
    ids[0] = task->pid;
    ids[1] = task->tgid;
}

INLINE void name_of(struct task_struct *task, u64 *name) {
    const volatile char *letters = task->comm;
    for (int at = 0; at < 16; at++) ((char *)name)[at] = letters[at];
}

/* Before Linux 5.17, the end of an earlier name may follow the zero. */
INLINE void trim(u64 *name) {
    u64 zeros[2];
    for (int at = 0; at < 2; at++) {
        zeros[at] = (name[at] - 0x0101010101010101) & ~name[at] & 0x8080808080808080;
        name[at] &= (zeros[at] & -zeros[at]) - 1;
    }
    if (zeros[0]) name[1] = 0;
}

SHARED bool is_among(const volatile u64 names[MOST_FILTERS][2], struct task_struct *task) {
    u64 thread[2], process[2];
    name_of(task, thread);
    name_of(task->group_leader, process);
    trim(thread);
    trim(process);
    for (int at = 0; at < MOST_FILTERS && names[at][0]; at++) {
        u64 head = names[at][0], tail = names[at][1];
        if ((head == thread[0] && tail == thread[1]) || (head == process[0] && tail == process[1])) return 1;
    }
    return 0;
}

INLINE bool is_followed(struct task_struct *task) {
    s32 pid = task->tgid;
    return settings.follows && lookup(&followed, &pid);
}

/* Whether the thread passes the user's filters. */
SHARED bool is_wanted(struct task_struct *task) {
    u32 only = 0;
    u8 *has_stopped = lookup(&stopped, &only);
    if (!has_stopped || *has_stopped) return 0;
    if (settings.follows && !is_followed(task)) return 0;
    if (settings.name_count && !is_among(settings.names, task)) return 0;
    if (settings.excluded[0][0] && is_among(settings.excluded, task)) return 0;
    if (!settings.pid_count) return 1;
    u32 ids[2];
    ids_of(task, ids);
    for (int at = 0; at < MOST_FILTERS && at < settings.pid_count; at++)
        if (settings.pids[at] == ids[1]) return 1;
    return 0;
}

SHARED void describe(struct event *event, struct task_struct *task, enum type type, u64 start, u64 end) {
    u32 ids[2];
    ids_of(task, ids);
    event->start = start;
    event->end = end;
    event->tid = ids[0];
    event->pid = ids[1];
    event->type = type;
    event->module = event->operation = event->flags = 0;
    event->address = event->request = event->result = event->device = event->length = event->instance = 0;
    name_of(task, event->thread);
    name_of(task->group_leader, event->process);
}

/* An event of the current thread. The caller sends it. */
INLINE struct event *begin(struct task_struct *task, enum type type, u64 start, u64 end) {
    struct event *event = reserve(&events, sizeof *event, 0);
    if (event)
        describe(event, task, type, start, end);
    else
        count_lost();
    return event;
}

/* The reader comes by itself, since waking it would cost the caller more than all the rest. */
INLINE int send(struct event *event) {
    submit(event, NO_WAKEUP);
    return 0;
}

SECTION("tp_btf/sched_process_fork") int on_fork(u64 *arguments) {
    struct task_struct *parent = (void *)arguments[0], *child = (void *)arguments[1];
    s32 pid = child->tgid;
    u32 ids[2];
    u8 yes = 1;
    if (pid == parent->tgid) return 0;
    ids_of(parent, ids);
    if (ids[1] == settings.own_pid || is_followed(parent))
        update(&followed, &pid, &yes, 0);
    else
        delete(&followed, &pid);
    return 0;
}
