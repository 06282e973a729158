/* From a call to its plan: choosing an algorithm, lowering it, and caching both. */
#ifndef TUTTI_RUNTIME_COMM_PLANNER_H
#define TUTTI_RUNTIME_COMM_PLANNER_H

#include "runtime/comm/policy.h"
#include "runtime/select/selector.h"

/* The name that sends, receives and blocks give in place of an algorithm. */
#define TUTTI_TRANSFER_ALGORITHM "point-to-point"

/* All that a plan depends on. */
struct tutti_plan_key {
    uint64_t count;
    int32_t root; /* or a transfer's peer */
    uint32_t kind, type, op;
    bool sending;
    bool is_block; /* a transfer over the connections that only collectives use */
};

/* The call's type and operator must be in range. */
static inline struct tutti_plan_key tutti_plan_key_of(const struct tutti_call *call)
{
    return (struct tutti_plan_key){call->count, call->root,    call->kind, call->type,
                                   call->op,    call->sending, false};
}

/* Packs all but the count into one word. That is never 0, which marks an empty cache entry. */
static inline uint64_t tutti_plan_key_word(const struct tutti_plan_key *key)
{
    uint32_t rest = (key->kind * TUTTI_TYPE_COUNT + key->type) * TUTTI_OP_COUNT + key->op;
    return (uint64_t)key->root << 32 | (4 * rest + 2 * key->is_block + key->sending + 1);
}

/* An algorithm, or one end of a transfer, lowered for one protocol. */
struct tutti_variant {
    struct tutti_variant *next;
    enum tutti_protocol protocol;
    uint32_t frame_bytes;
    struct tutti_program *program;
    const struct tutti_topology *topology;
    bool needs_agents;
    void *binding;
    bool logged;
};

struct tutti_cached_plan {
    uint64_t count, word; /* of the key */
    struct tutti_variant *variant;
    uint32_t element_bytes;
    uint32_t algorithm;               /* the signature's, before the history is mixed in */
    struct tutti_operation operation; /* a repeated call fills in the rest and runs it from here */
};

struct tutti_planner {
    struct tutti_selector selector;
    const struct tutti_executor *executor;
    int endpoint;
    const struct tutti_nics *nics;    /* or NULL; it is known before any block is planned */
    struct tutti_variant **transfers; /* see tutti_planner_transfers */
    struct tutti_cached_plan *cache;
    void *stream; /* of the call that is being planned */
};

/* The caller has set the selector, the executor and the endpoint. Clear even after a failure. */
enum tutti_status tutti_planner_init(struct tutti_planner *planner, struct tutti_error *err);
void tutti_planner_clear(struct tutti_planner *planner);

/* The signature that a call has before it is planned. */
struct tutti_signature tutti_plan_key_signature(const struct tutti_plan_key *key);

/* Sets the operation's plan and signature, except for the sequence. The plan is not yet prepared.
 * `*refused` says that a failure is the same on all ranks and has changed nothing. */
enum tutti_status tutti_planner_plan(struct tutti_planner *planner,
                                     const struct tutti_plan_key *key,
                                     struct tutti_operation *operation,
                                     struct tutti_variant **variant, bool *refused,
                                     struct tutti_error *err);

/* The predicted time of the algorithm that the call would get. Other ranks need not ask. */
enum tutti_status tutti_planner_predict(struct tutti_planner *planner,
                                        const struct tutti_call *call, double *us,
                                        struct tutti_error *err);

/* The list of a transfer's variants. Executors choose one method for all sizes, so it has at most
 * one. */
static inline struct tutti_variant **tutti_planner_transfers(const struct tutti_planner *planner,
                                                             int peer, bool is_block, bool sending)
{
    return &planner->transfers[4 * peer + 2 * is_block + sending];
}

/* The one cache entry that can hold this key's plan. It may hold another key's instead. */
static inline struct tutti_cached_plan *tutti_planner_slot(const struct tutti_planner *planner,
                                                           const struct tutti_plan_key *key)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = (key->count ^ tutti_plan_key_word(key) * odd) * odd;
    return &planner->cache[hash >> (64 - TUTTI_PLAN_CACHE_BITS)];
}

static inline bool tutti_cached_plan_is_for(const struct tutti_cached_plan *cached,
                                            const struct tutti_plan_key *key)
{
    return cached->count == key->count && cached->word == tutti_plan_key_word(key);
}

void tutti_planner_clear_cache(struct tutti_planner *planner);

#endif
