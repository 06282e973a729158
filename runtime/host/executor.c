/* The host executor's table, and how it picks a protocol for a call. */
#include "runtime/host/host.h"
#include "runtime/host/policy.h"
#include "runtime/host/transfer.h"
#include "support/array.h"

static enum tutti_status identify(int *device_index, struct tutti_identity *identity,
                                  struct tutti_error *err)
{
    (void)err;
    *device_index = identity->index = TUTTI_NONE;
    return TUTTI_OK;
}

static void destroy(struct tutti_executor *executor)
{
    struct tutti_host *host = (struct tutti_host *)executor;
    tutti_host_unbind(host);
    tutti_direct_release(&host->direct);
    tutti_network_destroy(host->network);
    free(host->bounce);
    free(host->temporaries[0]);
    free(host->temporaries[1]);
    free(host->connections);
    free(host->task.sources);
    free(host->task.destinations);
    free(host);
}

/* Smaller in larger jobs, most of all where a rank may have a connection from every other. */
static uint32_t staged_frame_bytes(const struct tutti_host *host, int kind)
{
    bool many_peers = kind == TUTTI_ALLTOALL || kind == TUTTI_GATHER || kind == TUTTI_SCATTER ||
                      kind == TUTTI_TRANSFER;
    uint32_t least = many_peers || !tutti_network_is_local(host->network)
                         ? TUTTI_HOST_LEAST_MANY_PEER_FRAME_BYTES
                         : TUTTI_HOST_LEAST_FRAME_BYTES;
    uint32_t asked = host->setup.settings->frame_bytes, bytes = TUTTI_HOST_FRAME_BYTES;
    if (asked)
        return TUTTI_MAX(asked / TUTTI_GRAIN_BYTES, 4) * TUTTI_GRAIN_BYTES;
    if (host->setup.ranks == 2 && tutti_network_is_local(host->network))
        return 2 * bytes;
    for (int ranks = TUTTI_HOST_FULL_FRAME_RANKS; ranks < host->setup.ranks && bytes > least;
         ranks *= 2)
        bytes /= 2;
    return tutti_network_is_local(host->network)
               ? bytes
               : TUTTI_MAX(2 * bytes, TUTTI_HOST_LEAST_NETWORK_FRAME_BYTES);
}

static enum tutti_status create(const struct tutti_executor_setup *setup,
                                struct tutti_executor **out, struct tutti_error *err)
{
    struct tutti_host *host = malloc(sizeof *host);
    if (!host)
        return tutti_fail_memory(err, "creating the host executor");
    *host = (struct tutti_host){
        .executor.ops = &tutti_host_executor,
        .setup = *setup,
        .busy_end = &host->busy,
        .loop_table =
            setup->settings->portable ? &tutti_reduce_copy_portable : tutti_reduce_copy_best(),
        .bounce = aligned_alloc(64, TUTTI_BOUNCE_BYTES),
    };
    enum tutti_status status = host->bounce
                                   ? tutti_network_create(setup->control, &host->network, err)
                                   : tutti_fail_memory(err, "creating the host executor");
    if (status == TUTTI_OK)
        status = tutti_direct_probe(setup, host->network, &host->direct, err);
    if (status == TUTTI_OK)
        status = tutti_caches_detect(setup, &host->caches, err);
    if (status != TUTTI_OK) {
        destroy(&host->executor);
        return status;
    }
    host->executor.shares_memory = tutti_network_is_local(host->network);
    if (host->executor.shares_memory)
        host->executor.short_block_bytes =
            tutti_short_block_bytes(staged_frame_bytes(host, TUTTI_TRANSFER));
    host->executor.domains = host->direct.domains;
    host->executor.reads_only = host->direct.across_processes;
    if (host->direct.domains && !host->direct.across_processes)
        host->executor.whole_sum_bytes = TUTTI_HOST_DIRECT_WHOLE_SUM_BYTES;
    else if (tutti_network_is_local(host->network))
        host->executor.whole_sum_bytes = TUTTI_HOST_WHOLE_SUM_BYTES;
    *out = &host->executor;
    return TUTTI_OK;
}

/* Between processes, Linux can copy for us but not reduce, and that is faster only while the data
 * stays in the cache, and never where caches are split. Where one rank only sends or only receives,
 * staging splits the copying between both sides. A staged allgather reads its input once for both
 * its frame and its output, which is as fast as a direct one. */
static bool direct_is_faster(const struct tutti_host *host, int kind, uint64_t block_bytes)
{
    if (!host->direct.across_processes)
        return block_bytes >= TUTTI_HOST_DIRECT_BLOCK_BYTES;
    return (kind == TUTTI_ALLTOALL || kind == TUTTI_SCATTER) &&
           block_bytes >= TUTTI_HOST_CROSS_MEMORY_BYTES && block_bytes <= host->caches.core_bytes &&
           !host->caches.are_split;
}

static enum tutti_protocol choose_protocol(const struct tutti_host *host,
                                           const struct tutti_signature *signature,
                                           enum tutti_protocol asked)
{
    /* Sends and receives of every size use one connection. That keeps them in order, and lets two
     * ends that disagree on the size find out. */
    if (signature->kind == TUTTI_TRANSFER)
        return TUTTI_PROTOCOL_STAGED;
    bool can_direct = host->direct.domains && signature->op != TUTTI_PREMUL_SUM;
    if (asked != TUTTI_PROTOCOL_AUTO)
        return asked == TUTTI_PROTOCOL_DIRECT && !can_direct ? TUTTI_PROTOCOL_STAGED : asked;
    if (!tutti_network_is_local(host->network))
        return TUTTI_PROTOCOL_STAGED;

    uint64_t block_bytes = signature->count * tutti_type_bytes(signature->type);
    if (block_bytes <= TUTTI_HOST_FLAG_BLOCK_BYTES)
        return TUTTI_PROTOCOL_FLAG;
    return can_direct && direct_is_faster(host, signature->kind, block_bytes)
               ? TUTTI_PROTOCOL_DIRECT
               : TUTTI_PROTOCOL_STAGED;
}

static uint32_t local_slice_bytes(const struct tutti_host *host,
                                  const struct tutti_signature *signature)
{
    uint64_t block_bytes = signature->count * tutti_type_bytes(signature->type);
    return signature->kind == TUTTI_ALLREDUCE && block_bytes <= TUTTI_HOST_WHOLE_SUM_BYTES
               ? TUTTI_HOST_WHOLE_SUM_BYTES
               : tutti_host_slice_bytes(host->caches.core_bytes, signature->kind);
}

static struct tutti_method choose(const struct tutti_executor *executor,
                                  const struct tutti_signature *signature,
                                  const struct tutti_preference *preference)
{
    const struct tutti_host *host = (const struct tutti_host *)executor;
    struct tutti_method method = {
        .protocol = choose_protocol(host, signature, preference->protocol),
        .pacing = {.frame_bytes = staged_frame_bytes(host, signature->kind),
                   .lanes = 1,
                   .lag = 1,
                   .max_slice_bytes = local_slice_bytes(host, signature),
                   .min_slice_bytes = TUTTI_HOST_LEAST_SLICE_BYTES},
    };
    struct tutti_pacing *pacing = &method.pacing;
    if (!tutti_network_is_local(host->network)) {
        pacing->lag = TUTTI_HOST_NETWORK_LAG;
        pacing->max_slice_bytes = TUTTI_HOST_NETWORK_SLICE_BYTES;
        pacing->fill_slice_bytes = preference->slice_bytes ? 0 : TUTTI_HOST_NETWORK_FILL_BYTES;
    }
    if (method.protocol == TUTTI_PROTOCOL_FLAG)
        pacing->frame_bytes = TUTTI_HOST_FLAG_FRAME_BYTES;
    if (method.protocol == TUTTI_PROTOCOL_DIRECT)
        pacing->max_slice_bytes = TUTTI_HOST_DIRECT_SLICE_BYTES;
    if (preference->lanes && signature->kind != TUTTI_TRANSFER)
        pacing->lanes = preference->lanes;
    if (preference->slice_bytes)
        pacing->max_slice_bytes = preference->slice_bytes;
    return method;
}

static enum tutti_status copy_blocks(struct tutti_executor *executor, const struct tutti_copy *copy,
                                     void *stream, struct tutti_error *err)
{
    (void)executor, (void)stream, (void)err;
    for (uint64_t block = 0; block < copy->blocks; block++)
        memcpy((char *)copy->to + block * copy->to_stride,
               (const char *)copy->from + block * copy->from_stride, copy->bytes);
    return TUTTI_OK;
}

static enum tutti_status temporary(struct tutti_executor *executor, bool large, void **memory,
                                   struct tutti_error *err)
{
    struct tutti_host *host = (struct tutti_host *)executor;
    if (!host->temporaries[large])
        host->temporaries[large] =
            aligned_alloc(64, large ? TUTTI_LARGE_TEMPORARY_BYTES : TUTTI_TEMPORARY_BYTES);
    *memory = host->temporaries[large];
    return *memory ? TUTTI_OK : tutti_fail_memory(err, "for a temporary buffer");
}

const struct tutti_executor_ops tutti_host_executor = {
    .progress = &tutti_host_progress_ops,
    .identify = identify,
    .create = create,
    .destroy = destroy,
    .choose = choose,
    .prepare = tutti_host_prepare,
    .launch = tutti_host_launch,
    .move_block = tutti_transfer_move_block,
    .copy = copy_blocks,
    .temporary = temporary,
};
