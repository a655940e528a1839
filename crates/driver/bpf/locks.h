/* Sends long waits for the driver's locks, and long holds of them. A hold is sent before the wait that it ends. */

struct use {
    u64 lock, tid_or_start;
};
MAP(waiting, LRU_HASH, s32, struct use, 16384);
/* Since when a thread has held a lock. */
MAP(holding, LRU_HASH, struct use, u64, 16384);

SHARED int send_lock(enum type type, u64 lock, u64 start, u8 flags) {
    struct task_struct *task = current();
    u64 end = now();
    if (end - start < settings.least_lock_ns || (type == WAIT && !is_wanted(task))) return 0;
    struct call *call = call_of(task);
    struct event *event = begin(task, type, start, end);
    if (!event) return 0;
    event->address = lock;
    event->flags = flags;
    if (call) add_call(event, call);
    return send(event);
}

INLINE int hold(u64 lock) {
    struct use key = {lock, current()->pid};
    u64 start = now();
    update(&holding, &key, &start, 0);
    return 0;
}

INLINE int end_wait(u8 flags) {
    s32 tid = current()->pid;
    struct use *found = lookup(&waiting, &tid);
    if (!found) return 0;
    struct use wait = *found;
    delete(&waiting, &tid);
    hold(wait.lock);
    return send_lock(WAIT, wait.lock, wait.tid_or_start, flags);
}

/* When the hold began; 0 if that is not known. */
INLINE u64 end_hold(u64 lock) {
    struct use key = {lock, current()->pid};
    u64 *found = lookup(&holding, &key), start = found ? *found : 0;
    delete(&holding, &key);
    return start;
}

PROBE(lock_wait) {
    s32 tid = current()->pid;
    struct use wait = {r[FIRST], now()};
    if (!update(&waiting, &tid, &wait, IF_ABSENT)) return 0;
    /* The kernel had no room to probe the return of this thread's last wait. */
    if (is_wanted(current())) count_lost();
    update(&waiting, &tid, &wait, 0);
    return 0;
}

RETURN_PROBE(lock_got) { return end_wait(0); }
RETURN_PROBE(semaphore_got) { return end_wait(SEMAPHORE); }

/* A try that fails is never released, so its result does not matter. */
PROBE(lock_try) { return hold(r[FIRST]); }

PROBE(lock_free) {
    u64 start = end_hold(r[FIRST]);
    return start ? send_lock(HOLD, r[FIRST], start, 0) : 0;
}

/* A free GPU lock is taken unseen. Its holder shows only as it wakes a waiter, and has held it at most since its call
 * began. A thread in no call is the driver's own, or one that an interrupt has borrowed. */
PROBE(semaphore_free) {
    struct task_struct *task = current();
    struct call *call = call_of(task);
    u64 start = end_hold(r[FIRST]);
    if (call && call->start > start) start = call->start;
    if (!call && !(task->flags & PF_KTHREAD && task->pid)) return 0;
    return send_lock(HOLD, r[FIRST], start, SEMAPHORE);
}
