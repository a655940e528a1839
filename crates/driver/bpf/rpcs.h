/* Taps the driver's own history of RPCs to the GPU's firmware, with no offset into any of its structs.
 *
 * For each RPC the driver clears a slot of 40 bytes, stores the function in it, and reads the clock, all through
 * functions that can be probed. It fills in the rest later, so the slot is read when it is used again, or when gpusight
 * asks for it. */

struct slot {
    u32 function, sequence;
    u64 data[2], start_us, end_us;
};
enum { LAST_FUNCTION = 0x1100, FIRST_EVENT = 0x1000 };

/* What a thread has cleared since it last read the clock. */
MAP(cleared, LRU_HASH, s32, u64, 4096);
MAP(pending, HASH, u64, struct event, 8192);

INLINE int finish(u64 address, bool is_last_chance) {
    struct event *found = lookup(&pending, &address), copy;
    if (!found) return 0;
    copy = *found;
    struct slot *slot = (void *)copy.parameters;
    bool is_gone = read_kernel(slot, sizeof *slot, (void *)address) || slot->function != copy.request;
    if (!is_gone && !slot->end_us && !is_last_chance) return 0;
    /* Of two who find it finished, the one that deletes it sends it. */
    if (delete(&pending, &address) || is_gone) return 0;
    struct event *event = reserve(&events, sizeof *event, 0);
    if (!event) return count_lost(), 0;
    *event = copy;
    event->length = sizeof *slot;
    return send(event);
}

PROBE(rpc_clear) {
    u64 address = r[FIRST];
    if ((u8)r[SECOND] || (u32)r[THIRD] != sizeof(struct slot)) return 0;
    s32 tid = current()->pid;
    update(&cleared, &tid, &address, 0);
    return finish(address, 1);
}

PROBE(rpc_clock) {
    struct task_struct *task = current();
    s32 tid = task->pid;
    u64 *found = lookup(&cleared, &tid);
    if (!found) return 0;
    u64 address = *found;
    delete(&cleared, &tid);
    struct slot slot;
    if (read_kernel(&slot, sizeof slot, (void *)address) || !slot.function || slot.function > LAST_FUNCTION) return 0;
    if (slot.data[0] || slot.data[1] || slot.start_us || slot.end_us || !is_wanted(task)) return 0;
    struct call *call = call_of(task);
    if (call && slot.function < FIRST_EVENT) call->slot = address;

    struct event event = {};
    describe(&event, task, RPC, now(), 0);
    event.address = address;
    event.request = slot.function;
    if (update(&pending, &address, &event, 0)) count_lost();
    return 0;
}

/* Never attached: gpusight runs it for each pending slot. */
SECTION("raw_tp/sweep") int rpc_sweep(u64 *arguments) {
    return finish(arguments[0], arguments[1]);
}
