/* The cost model's time for a group, for ncclGroupSimulateEnd. */
#include "runtime/frontends/nccl/call.h"
#include "support/array.h"

/* A file holds no cost for a single route, so a transfer counts as a broadcast of its size. */
static ncclResult_t estimate_call(const struct tutti_nccl_call *call, double *us)
{
    struct tutti_call args = call->args;
    if (args.kind == TUTTI_TRANSFER)
        args = tutti_call_of(TUTTI_BROADCAST, args.count, args.type, TUTTI_SUM, 0);
    args.stream = call->args.stream;
    enum tutti_status status =
        tutti_comm_predict(call->comm->comm, &args, us, tutti_thread_error());
    return tutti_nccl_result(call->name, tutti_result_of(status));
}

/* Adds up the calls on the first call's communicator. Its collectives run one after another, and
 * then its transfers all at once. */
static ncclResult_t estimate_communicator(const struct tutti_nccl_call *calls, size_t count,
                                          double *total_us)
{
    double collectives_us = 0, transfers_us = 0, us;
    for (const struct tutti_nccl_call *call = calls; call < calls + count; call++) {
        if (call->comm != calls->comm || call->args.count == 0)
            continue;
        NCCL_TRY(estimate_call(call, &us));
        if (call->args.kind == TUTTI_TRANSFER)
            transfers_us = TUTTI_MAX(transfers_us, us);
        else
            collectives_us += us;
    }
    *total_us = collectives_us + transfers_us;
    return ncclSuccess;
}

ncclResult_t tutti_nccl_estimate(const struct tutti_nccl_call *calls, size_t count, double *us)
{
    *us = 0;
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        double own_us = 0;
        while (calls[first].comm != calls[i].comm)
            first++;
        if (first == i)
            NCCL_TRY(estimate_communicator(calls + i, count - i, &own_us));
        *us = TUTTI_MAX(*us, own_us);
    }
    return ncclSuccess;
}
