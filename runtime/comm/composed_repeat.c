/* Blocking collectives with counts that can skip the queue, which for a few bytes costs more than
 * the data. They send what the queued actions would, so the ranks need not all come this way. */
#include "runtime/comm/composed.h"
#include "runtime/comm/exchange.h"

static const struct tutti_variant *variant_of(const struct tutti_composition *whole, int peer,
                                              bool sending)
{
    return *tutti_planner_transfers(&whole->comm->planner, peer, true, sending);
}

/* Whether every block is short, and has its connection from an earlier call. */
static bool blocks_are_ready(const struct tutti_composition *whole)
{
    size_t limit = whole->comm->executor->short_block_bytes;
    if (whole->spans.swaps && tutti_composition_window_bytes(whole) < limit)
        limit = tutti_composition_window_bytes(whole);
    for (int sending = 0; sending < 2; sending++)
        for (int distance = 1, peer; distance < whole->ranks; distance++) {
            const struct tutti_span *span =
                tutti_composition_block(whole, sending, distance, &peer);
            const struct tutti_variant *variant = variant_of(whole, peer, sending);
            if (span->exists && (span->bytes >= limit || !variant || !variant->binding))
                return false;
        }
    return whole->ranks > 1;
}

static inline enum tutti_status move_blocks(const struct tutti_composition *whole, bool sending)
{
    struct tutti_comm *comm = whole->comm;
    for (int distance = 1, peer; distance < whole->ranks; distance++) {
        const struct tutti_span *span = tutti_composition_block(whole, sending, distance, &peer);
        if (!span->exists)
            continue;
        struct tutti_signature signature = tutti_comm_sign_block(
            comm, (struct tutti_signature){
                      .count = span->count, .root = whole->kind, .type = whole->call.type});
        TUTTI_TRY(comm->executor->ops->move_block(variant_of(whole, peer, sending)->binding,
                                                  &signature, span->address, span->bytes,
                                                  whole->err));
    }
    return TUTTI_OK;
}

static enum tutti_status exchange(const struct tutti_composition *whole)
{
    tutti_comm_record(whole->comm, whole->signature);
    whole->comm->last_call = (struct tutti_call_info){TUTTI_TRANSFER_ALGORITHM, "staged", "shm"};
    TUTTI_TRY(move_blocks(whole, true));
    const struct tutti_span *from = &whole->spans.sends[whole->rank];
    const struct tutti_span *to = &whole->spans.receives[whole->rank];
    if (to->address != from->address)
        memcpy(to->address, from->address, to->bytes);
    return move_blocks(whole, false);
}

static int repeat_equal_blocks(const struct tutti_composition *whole)
{
    struct tutti_call call = whole->call;
    call.count = whole->spans.receives[whole->rank].count;
    if (call.kind == TUTTI_ALLGATHER)
        call.receive = whole->spans.receives->address;
    bool is_packed = call.kind != TUTTI_ALLGATHER ||
                     tutti_composition_stride(whole) == whole->spans.receives->bytes;
    if (call.op == TUTTI_PREMUL_SUM || whole->comm->control->endpoints > whole->ranks ||
        (!is_packed && whole->ranks > TUTTI_MOST_BLOCKS_ON_STACK))
        return TUTTI_NOT_REPEATED;
    struct tutti_plan_key key = tutti_plan_key_of(&call);
    struct tutti_cached_plan *cached = tutti_planner_slot(&whole->comm->planner, &key);
    if (!tutti_cached_plan_is_for(cached, &key))
        return TUTTI_NOT_REPEATED;
    tutti_comm_record(whole->comm, whole->signature);
    cached->operation.input = call.send;
    cached->operation.output = call.receive;
    char *blocks[TUTTI_MOST_BLOCKS_ON_STACK];
    for (int rank = 0; rank < whole->ranks && !is_packed; rank++)
        blocks[rank] = whole->spans.receives[rank].address;
    cached->operation.output_blocks = is_packed ? NULL : blocks;
    enum tutti_result result = tutti_comm_run_cached(whole->comm, cached);
    cached->operation.output_blocks = NULL;
    return result;
}

/* An alltoallv in place needs no windows here, since every block has left before any arrives. */
int tutti_composition_repeat(const struct tutti_composition *whole)
{
    if (whole->comm->device != TUTTI_DEVICE_HOST || !tutti_comm_is_quiet(whole->comm) ||
        tutti_group_is_open())
        return TUTTI_NOT_REPEATED;
    if (whole->equal)
        return repeat_equal_blocks(whole);
    if (whole->kind == TUTTI_CALL_REDUCESCATTERV ||
        (whole->kind == TUTTI_CALL_ALLTOALLV && !tutti_comm_only_sends_directly(whole->comm)) ||
        !blocks_are_ready(whole))
        return TUTTI_NOT_REPEATED;
    return tutti_result_of(exchange(whole));
}
