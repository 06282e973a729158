/* All ranks must choose alike, and one may plan a call again while another still has its plan. So a
 * call gets the same algorithm for as long as the communicator lives, and nothing here depends on
 * what a cache held. */
#include "runtime/select/synthesized.h"

#include "runtime/synthesis/policy.h"
#include "runtime/synthesis/synthesis.h"
#include "runtime/wiring/wiring.h"
#include "support/array.h"

struct unpacked {
    uint32_t position;
    struct tutti_select_candidate *candidate;
};

/* One search's result. */
struct tutti_synthesized {
    struct tutti_synthesized *next;
    struct tutti_synthesis_request request;
    struct tutti_synthesis_result result;
    enum tutti_synthesis_source source;
    bool has_run; /* on all ranks, then; an estimate may have been made on one alone */
    struct unpacked *unpacked;
    size_t unpacked_count, unpacked_capacity;
    /* The sizes that were first planned in a graph capture, and have made do with this result. */
    double *captured_bytes;
    size_t captured_count, captured_capacity;
};

void tutti_selector_clear_synthesized(struct tutti_selector *selector)
{
    while (selector->synthesized) {
        struct tutti_synthesized *own = selector->synthesized;
        selector->synthesized = own->next;
        tutti_synthesis_result_clear(&own->result);
        free(own->unpacked);
        free(own->captured_bytes);
        free(own);
    }
}

static enum tutti_status obtain(const struct tutti_selector *selector,
                                struct tutti_synthesized *own, struct tutti_error *err)
{
    static const char *const scopes[] = {"the classics", "small messages", "all sizes"};
    static const char *const sources[] = {"built", "shared by this process", "read from the cache"};
    const struct tutti_synthesis_task *task = &own->request.task;
    int64_t began_ns = tutti_clock_ns();
    tutti_synthesis_result_clear(&own->result);
    TUTTI_TRY(tutti_synthesize(&own->request, &own->result, &own->source, err));
    if (!selector->quiet)
        tutti_log(selector->settings, TUTTI_LOG_INFO, "%s on '%s', for %s: %s in %.1f ms",
                  tutti_collective_name(task->collective), task->topology->name,
                  scopes[own->request.scope], sources[own->source],
                  (double)(tutti_clock_ns() - began_ns) / TUTTI_NS_PER_MS);
    return TUTTI_OK;
}

static bool serves(const struct tutti_synthesized *own, const struct tutti_synthesis_task *task)
{
    return own->request.task.collective == task->collective && own->request.task.root == task->root;
}

static enum tutti_status find_or_add(struct tutti_selector *selector,
                                     const struct tutti_synthesis_request *request,
                                     struct tutti_synthesized **out, struct tutti_error *err)
{
    for (*out = selector->synthesized; *out; *out = (*out)->next)
        if (serves(*out, &request->task) && (*out)->request.scope == request->scope)
            return TUTTI_OK;
    struct tutti_synthesized own = {.next = selector->synthesized, .request = *request};
    enum tutti_status status = obtain(selector, &own, err);
    if (status == TUTTI_OK && !(*out = malloc(sizeof own)))
        status = tutti_fail_memory(err, "listing algorithms");
    if (status != TUTTI_OK) {
        tutti_synthesis_result_clear(&own.result);
        return status;
    }
    **out = own;
    selector->synthesized = *out;
    return TUTTI_OK;
}

static struct tutti_synthesized *find_captured(const struct tutti_selector *selector,
                                               const struct tutti_synthesis_task *task,
                                               double bytes)
{
    for (struct tutti_synthesized *own = selector->synthesized; own; own = own->next)
        for (size_t i = 0; serves(own, task) && i < own->captured_count; i++)
            if (own->captured_bytes[i] == bytes)
                return own;
    return NULL;
}

/* A capture makes do with what earlier calls have left, or else with the classics. */
static enum tutti_quick_scope scope_in_capture(const struct tutti_selector *selector,
                                               const struct tutti_synthesis_request *wanted)
{
    enum tutti_quick_scope scope = TUTTI_QUICK_CLASSICS;
    for (const struct tutti_synthesized *own = selector->synthesized; own; own = own->next)
        if (own->has_run && serves(own, &wanted->task) && scope != wanted->scope)
            scope = own->request.scope == wanted->scope ? wanted->scope
                                                        : TUTTI_MAX(scope, own->request.scope);
    return scope;
}

/* Sets *is_wanted unless the call has to make do with another scope than its size calls for. */
static enum tutti_status find_result(struct tutti_selector *selector,
                                     struct tutti_synthesis_request request, double bytes,
                                     struct tutti_synthesized **out, bool *is_wanted,
                                     struct tutti_error *err)
{
    enum tutti_quick_scope wanted = request.scope;
    *is_wanted = false;
    if ((*out = find_captured(selector, &request.task, bytes)))
        return TUTTI_OK;
    if (selector->is_capturing)
        request.scope = scope_in_capture(selector, &request);
    TUTTI_TRY(find_or_add(selector, &request, out, err));
    struct tutti_synthesized *own = *out;
    *is_wanted = request.scope == wanted;
    own->has_run |= !selector->only_estimates;
    if (*is_wanted || selector->only_estimates)
        return TUTTI_OK;
    if (!TUTTI_RESERVE(own->captured_bytes, own->captured_capacity, own->captured_count + 1))
        return tutti_fail_memory(err, "noting a captured call");
    own->captured_bytes[own->captured_count++] = bytes;
    return TUTTI_OK;
}

static enum tutti_status unpack(struct tutti_selector *selector,
                                const struct tutti_synthesized *own, struct unpacked *unpacked,
                                struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    struct tutti_entry *entry;
    TUTTI_TRY(tutti_synthesis_result_unpack(&own->result, unpacked->position, &own->request.task,
                                            &algorithm, err));
    TUTTI_TRY(tutti_entry_create(algorithm, NULL, &entry, err));
    enum tutti_status status =
        tutti_selector_add_candidate(selector, entry, TUTTI_ORIGIN_SYNTHESIZED, err);
    tutti_entry_release(entry);
    if (status == TUTTI_OK)
        unpacked->candidate = selector->candidates;
    return status;
}

/* What fails verification is searched for again if it came from a cache. If it came from a search,
 * it fails on every rank, and they all take a classic. */
static enum tutti_status find_candidate(struct tutti_selector *selector,
                                        struct tutti_synthesized *own, double bytes,
                                        struct tutti_select_candidate **out,
                                        struct tutti_error *err)
{
    struct unpacked unpacked = {
        .position = tutti_synthesis_result_find(
            &own->result, (uint64_t)TUTTI_MIN(bytes, (double)TUTTI_SYNTHESIS_MAX_BYTES))};
    for (size_t i = 0; i < own->unpacked_count; i++)
        if (own->unpacked[i].position == unpacked.position) {
            *out = own->unpacked[i].candidate;
            return TUTTI_OK;
        }
    struct tutti_error cause;
    enum tutti_status status =
        unpacked.position ? unpack(selector, own, &unpacked, &cause) : TUTTI_OK;
    if (status == TUTTI_ERR_NO_MEMORY ||
        !TUTTI_RESERVE(own->unpacked, own->unpacked_capacity, own->unpacked_count + 1))
        return tutti_fail_memory(err, "listing an algorithm");
    if (status != TUTTI_OK && own->source != TUTTI_SYNTHESIS_SEARCH) {
        own->request.distrusts_cache = true;
        own->unpacked_count = 0;
        TUTTI_TRY(obtain(selector, own, err));
        return find_candidate(selector, own, bytes, out, err);
    }
    if (status != TUTTI_OK && !selector->quiet)
        tutti_log(selector->settings, TUTTI_LOG_WARN,
                  "a synthesized algorithm failed verification, so a classic runs: %s",
                  cause.message);
    own->unpacked[own->unpacked_count++] = unpacked;
    *out = unpacked.candidate;
    return TUTTI_OK;
}

static double size_factor(const struct tutti_settings *settings)
{
    long slowdown = settings->emulate_slowdown ? strtol(settings->emulate_slowdown, NULL, 10) : 1;
    return TUTTI_MAX(1, (double)slowdown / TUTTI_SYNTHESIS_EMULATED_LATENCY_FACTOR);
}

enum tutti_status tutti_selector_synthesize(struct tutti_selector *selector,
                                            const struct tutti_signature *call,
                                            const struct tutti_sum_tree *sum_tree, double bytes,
                                            struct tutti_select_candidate **out,
                                            struct tutti_error *err)
{
    bytes *= size_factor(selector->settings);
    struct tutti_synthesis_request request = {
        .task = {.collective = call->kind, .root = call->root, .sum_tree = sum_tree},
        .scope = tutti_synthesis_scope_for(bytes),
        /* No kernel drives a real switch, so on GPUs only an agent can stand for one. */
        .aggregates = selector->device == TUTTI_DEVICE_HOST || selector->rank_set.agents > 0,
        .shares_cores = selector->shares_cores,
    };
    struct tutti_synthesized *own;
    bool is_wanted;
    *out = NULL;
    TUTTI_TRY(tutti_comm_wiring_topology(selector->wiring, &request.task.topology, err));
    if (!request.task.topology)
        return TUTTI_OK;
    TUTTI_TRY(find_result(selector, request, bytes, &own, &is_wanted, err));
    /* An agent knows nothing of captures, and would choose by the size alone. */
    return is_wanted || selector->rank_set.agents == 0
               ? find_candidate(selector, own, bytes, out, err)
               : TUTTI_OK;
}
