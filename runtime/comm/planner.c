#include "runtime/comm/planner.h"

#include "runtime/cuda/executor.h"
#include "runtime/exchange/stripes.h"
#include "runtime/lower/lower.h"
#include "runtime/wiring/wiring.h"
#include "support/array.h"
#include "support/random.h"

enum tutti_status tutti_planner_init(struct tutti_planner *planner, struct tutti_error *err)
{
    planner->transfers =
        tutti_array_create(4 * planner->selector.rank_set.ranks, sizeof *planner->transfers);
    planner->cache = tutti_array_create(1 << TUTTI_PLAN_CACHE_BITS, sizeof *planner->cache);
    return planner->transfers && planner->cache ? TUTTI_OK : tutti_fail_memory(err, "for plans");
}

static void destroy_variants(struct tutti_variant *variant)
{
    while (variant) {
        struct tutti_variant *next = variant->next;
        tutti_program_destroy(variant->program);
        free(variant);
        variant = next;
    }
}

void tutti_planner_clear(struct tutti_planner *planner)
{
    for (struct tutti_select_candidate *at = planner->selector.candidates; at; at = at->next)
        destroy_variants(at->variants);
    for (int i = 0; planner->transfers && i < 4 * planner->selector.rank_set.ranks; i++)
        destroy_variants(planner->transfers[i]);
    free(planner->transfers);
    free(planner->cache);
    tutti_selector_clear(&planner->selector);
    *planner = (struct tutti_planner){0};
}

void tutti_planner_clear_cache(struct tutti_planner *planner)
{
    memset(planner->cache, 0, sizeof *planner->cache << TUTTI_PLAN_CACHE_BITS);
}

struct tutti_signature tutti_plan_key_signature(const struct tutti_plan_key *key)
{
    return (struct tutti_signature){.count = key->count,
                                    .root = key->kind == TUTTI_TRANSFER ? 0 : key->root,
                                    .kind = key->kind,
                                    .type = key->type,
                                    .op = key->op};
}

/* Gives each node its endpoint. Aggregators with no owner go to the agents in turn, and this
 * returns whether any did. */
static bool place_nodes(const struct tutti_rank_set *rank_set,
                        const struct tutti_topology *topology,
                        const struct tutti_rank_map *rank_map, int *endpoints)
{
    int assigned = 0;
    for (int i = 0; i < topology->node_count; i++) {
        const struct tutti_node *node = &topology->nodes[i];
        endpoints[i] = node->kind == TUTTI_NODE_RANK ? rank_map->endpoints[node->rank] : TUTTI_NONE;
        if (node->kind == TUTTI_NODE_AGGREGATOR && node->owner == TUTTI_NONE && rank_set->agents)
            endpoints[i] = rank_set->ranks + assigned++ % rank_set->agents;
    }
    return assigned > 0;
}

static enum tutti_status lower_collective(const struct tutti_planner *planner,
                                          const struct tutti_select_candidate *candidate,
                                          struct tutti_variant *variant, struct tutti_error *err)
{
    const struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_entry_algorithm(candidate->entry, &algorithm, err));
    int *endpoints = tutti_array_create(algorithm->topology->node_count, sizeof *endpoints);
    if (!endpoints)
        return tutti_fail_memory(err, "placing an algorithm");
    variant->topology = algorithm->topology;
    variant->needs_agents = place_nodes(&planner->selector.rank_set, algorithm->topology,
                                        candidate->rank_map, endpoints);
    struct tutti_lowering lowering = {
        .endpoints = endpoints,
        .domains = variant->protocol == TUTTI_PROTOCOL_DIRECT ? planner->executor->domains : NULL,
        .reads_only = planner->executor->reads_only,
        .frame_bytes = variant->frame_bytes,
        .orders_by_endpoint = planner->selector.settings->invariant,
    };
    enum tutti_status status = tutti_selector_lower(&planner->selector, candidate, lowering,
                                                    planner->endpoint, &variant->program, err);
    free(endpoints);
    return status;
}

static enum tutti_status lower_transfer(const struct tutti_planner *planner,
                                        const struct tutti_plan_key *key,
                                        struct tutti_variant *variant, struct tutti_error *err)
{
    struct tutti_connector stripes[TUTTI_MOST_NEAREST_NICS] = {
        tutti_transfer_connector(TUTTI_PATH_TRANSFER)};
    int own = planner->endpoint, peer = key->root, count = 1;
    if (key->is_block)
        count = tutti_stripes_find(planner->nics, key->sending ? own : peer,
                                   key->sending ? peer : own, stripes);
    variant->topology = stripes->source_nic != TUTTI_NONE ? planner->nics->topology : NULL;
    return tutti_lower_transfer(peer, key->sending, stripes, count, &variant->program, err);
}

/* `candidate` is NULL for a transfer. */
static enum tutti_status find_variant(struct tutti_planner *planner,
                                      const struct tutti_plan_key *key,
                                      struct tutti_select_candidate *candidate,
                                      const struct tutti_method *method, struct tutti_variant **out,
                                      struct tutti_error *err)
{
    struct tutti_variant **list =
        candidate ? &candidate->variants
                  : tutti_planner_transfers(planner, key->root, key->is_block, key->sending);
    for (*out = *list; *out; *out = (*out)->next)
        if ((*out)->protocol == method->protocol &&
            (*out)->frame_bytes == method->pacing.frame_bytes)
            return TUTTI_OK;

    struct tutti_variant *variant = malloc(sizeof *variant);
    if (!variant)
        return tutti_fail_memory(err, "for a program");
    *variant = (struct tutti_variant){
        .next = *list, .protocol = method->protocol, .frame_bytes = method->pacing.frame_bytes};
    enum tutti_status status = candidate ? lower_collective(planner, candidate, variant, err)
                                         : lower_transfer(planner, key, variant, err);
    if (status != TUTTI_OK) {
        free(variant);
        return status;
    }
    *out = *list = variant;
    return TUTTI_OK;
}

/* Settings overrule the tuning table. */
static struct tutti_preference prefer(const struct tutti_settings *settings,
                                      struct tutti_preference tuned)
{
    return (struct tutti_preference){
        settings->protocol ? (enum tutti_protocol)settings->protocol : tuned.protocol,
        settings->lanes ? settings->lanes : tuned.lanes,
        settings->slice_bytes ? settings->slice_bytes : tuned.slice_bytes,
    };
}

static enum tutti_status choose(struct tutti_planner *planner,
                                const struct tutti_signature *signature, bool only_estimates,
                                struct tutti_choice *choice, struct tutti_error *err)
{
    struct tutti_selector *selector = &planner->selector;
    selector->only_estimates = only_estimates;
    selector->is_capturing = planner->executor->ops == &tutti_cuda_executor &&
                             tutti_comm_wiring_may_be_known(selector->wiring) &&
                             tutti_cuda_is_capturing(planner->executor, planner->stream);
    return tutti_selector_choose(selector, signature, choice, err);
}

enum tutti_status tutti_planner_predict(struct tutti_planner *planner,
                                        const struct tutti_call *call, double *us,
                                        struct tutti_error *err)
{
    struct tutti_signature signature = {
        .count = call->count, .root = call->root, .kind = call->kind, .type = call->type};
    struct tutti_choice choice;
    planner->stream = call->stream;
    TUTTI_TRY(choose(planner, &signature, true, &choice, err));
    *us =
        tutti_selector_predict_us(&planner->selector, choice.candidate,
                                  (double)tutti_call_bytes(call, planner->selector.rank_set.ranks));
    return TUTTI_OK;
}

enum tutti_status tutti_planner_plan(struct tutti_planner *planner,
                                     const struct tutti_plan_key *key,
                                     struct tutti_operation *operation,
                                     struct tutti_variant **variant, bool *refused,
                                     struct tutti_error *err)
{
    struct tutti_signature signature = tutti_plan_key_signature(key);
    struct tutti_choice choice = {0};
    enum tutti_status status = TUTTI_OK;
    if (key->kind != TUTTI_TRANSFER)
        status = choose(planner, &signature, false, &choice, err);
    *refused = status == TUTTI_ERR_INPUT;
    TUTTI_TRY(status);

    struct tutti_preference preference = prefer(planner->selector.settings, choice.preference);
    struct tutti_method method =
        planner->executor->ops->choose(planner->executor, &signature, &preference);
    TUTTI_TRY(find_variant(planner, key, choice.candidate, &method, variant, err));
    const struct tutti_program *program = (*variant)->program;
    operation->plan = (struct tutti_plan){
        .program = program,
        .topology = (*variant)->topology,
        .method = method,
        .timetable = tutti_timetable_make(&program->shape, &method.pacing,
                                          key->count * tutti_type_bytes(key->type)),
        .info = {choice.candidate ? choice.candidate->entry->name : TUTTI_TRANSFER_ALGORITHM,
                 tutti_protocol_name(method.protocol), "none"},
    };

    const struct tutti_timetable *table = &operation->plan.timetable;
    uint64_t hash = choice.candidate ? choice.candidate->digest : 0;
    signature.algorithm = tutti_hash_add(tutti_hash_add(hash, table->slice_bytes), table->lanes);
    signature.protocol = method.protocol;
    operation->signature = signature;
    return TUTTI_OK;
}
