#include "runtime/synthesis/synthesis.h"

#include "ir/sum_tree.h"
#include "runtime/synthesis/anonymous.h"
#include "runtime/synthesis/build_id.h"
#include "runtime/synthesis/disk.h"
#include "runtime/synthesis/policy.h"
#include "runtime/synthesis/recent.h"
#include "support/array.h"
#include "support/random.h"

enum tutti_quick_scope tutti_synthesis_scope_for(double message_bytes)
{
    return message_bytes > TUTTI_SYNTHESIS_SMALL_BYTES ? TUTTI_QUICK_ALL_SIZES
                                                       : TUTTI_QUICK_LATENCY;
}

static enum tutti_status find_key(const struct tutti_synthesis_request *request, uint64_t *key,
                                  struct tutti_error *err)
{
    const struct tutti_synthesis_task *task = &request->task;
    const uint64_t facts[] = {tutti_build_id(), task->collective, task->root,
                              tutti_sum_tree_hash(task->sum_tree), request->scope};
    TUTTI_TRY(tutti_anonymous_hash(task->topology, request->aggregates, key, err));
    for (size_t i = 0; i < TUTTI_LENGTH(facts); i++)
        *key = tutti_hash_add(*key, facts[i]);
    return TUTTI_OK;
}

/* A machine that the search refuses, such as one whose ranks cannot all reach each other, is
 * refused on every rank, and so leaves them all with the classics. */
static enum tutti_status search(const struct tutti_synthesis_request *request,
                                struct tutti_synthesis_result *result, struct tutti_error *err)
{
    const struct tutti_synthesis_task *task = &request->task;
    struct tutti_topology *topology;
    struct tutti_winners winners = {0};
    TUTTI_TRY(tutti_anonymous_copy(task->topology, request->aggregates, &topology, err));
    enum tutti_status status = tutti_search_quick(topology, task->collective, task->root,
                                                  task->sum_tree, request->scope, &winners, err);
    if (status == TUTTI_ERR_INPUT || status == TUTTI_ERR_UNSUPPORTED) {
        tutti_winners_clear(&winners);
        status = TUTTI_OK;
    }
    if (status == TUTTI_OK)
        status = tutti_synthesis_result_pack(&winners, result, err);
    tutti_winners_clear(&winners);
    tutti_topology_release(topology);
    return status;
}

static enum tutti_status read_or_search(const struct tutti_synthesis_request *request, uint64_t key,
                                        struct tutti_synthesis_result *result,
                                        enum tutti_synthesis_source *source,
                                        struct tutti_error *err)
{
    *source = TUTTI_SYNTHESIS_SEARCH;
    if (request->scope == TUTTI_QUICK_CLASSICS)
        return search(request, result, err);
    *source = TUTTI_SYNTHESIS_DISK;
    if (!request->distrusts_cache && tutti_disk_read(key, result))
        return TUTTI_OK;
    enum tutti_status status = TUTTI_OK;
    struct tutti_disk_turn turn = tutti_disk_begin_turn(key, request->shares_cores);
    if (request->distrusts_cache || !tutti_disk_read(key, result)) {
        *source = TUTTI_SYNTHESIS_SEARCH;
        status = search(request, result, err);
        if (status == TUTTI_OK)
            tutti_disk_write(&turn, key, result);
    }
    tutti_disk_end_turn(&turn);
    return status;
}

enum tutti_status tutti_synthesize(const struct tutti_synthesis_request *request,
                                   struct tutti_synthesis_result *result,
                                   enum tutti_synthesis_source *source, struct tutti_error *err)
{
    uint64_t key;
    TUTTI_TRY(find_key(request, &key, err));
    *source = TUTTI_SYNTHESIS_MEMORY;
    if (!request->distrusts_cache && tutti_recent_find(key, result))
        return TUTTI_OK;
    TUTTI_TRY(read_or_search(request, key, result, source, err));
    tutti_recent_keep(key, result);
    return TUTTI_OK;
}
