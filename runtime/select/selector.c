#include "runtime/select/selector.h"

#include "algorithms/classic.h"
#include "runtime/select/ambiguity.h"
#include "runtime/select/classics.h"
#include "runtime/select/host_layout.h"
#include "runtime/select/invariant.h"
#include "runtime/select/policy.h"
#include "runtime/select/roots.h"
#include "runtime/select/synthesized.h"
#include "support/array.h"

void tutti_selector_clear(struct tutti_selector *selector)
{
    while (selector->candidates) {
        struct tutti_select_candidate *candidate = selector->candidates;
        selector->candidates = candidate->next;
        tutti_entry_release(candidate->entry);
        free(candidate);
    }
    while (selector->rank_maps) {
        struct tutti_rank_map *rank_map = selector->rank_maps;
        selector->rank_maps = rank_map->next;
        free(rank_map);
    }
    tutti_selector_clear_synthesized(selector);
    tutti_tuning_clear(&selector->tuning);
    tutti_routes_destroy(selector->routes);
    tutti_host_layout_destroy(selector->layout);
    free(selector->forced_name);
    free(selector->sum_tree);
    *selector = (struct tutti_selector){0};
}

static enum tutti_status map_candidate(struct tutti_selector *selector,
                                       struct tutti_select_candidate *candidate,
                                       struct tutti_error *err)
{
    const struct tutti_topology *members = candidate->entry->members;
    int ranks = selector->rank_set.ranks;
    if (members->rank_count != ranks)
        return TUTTI_OK;
    struct tutti_rank_map *rank_map = selector->rank_maps;
    while (rank_map && rank_map->members != members)
        rank_map = rank_map->next;
    if (!rank_map) {
        rank_map = calloc(1, sizeof *rank_map + ranks * sizeof *rank_map->endpoints);
        if (!rank_map)
            return tutti_fail_memory(err, "mapping ranks");
        rank_map->next = selector->rank_maps;
        selector->rank_maps = rank_map;
        if (candidate->origin == TUTTI_ORIGIN_CLASSIC ||
            candidate->origin == TUTTI_ORIGIN_SYNTHESIZED) {
            rank_map->fit = TUTTI_FIT_HOSTS;
            for (int rank = 0; rank < ranks; rank++)
                rank_map->endpoints[rank] = rank;
        } else {
            TUTTI_TRY(tutti_map_ranks(members, &selector->rank_set, rank_map->endpoints,
                                      &rank_map->fit, err));
        }
        rank_map->members = members;
    }
    candidate->rank_map = rank_map;
    return TUTTI_OK;
}

enum tutti_status tutti_selector_add_candidate(struct tutti_selector *selector,
                                               struct tutti_entry *entry, enum tutti_origin origin,
                                               struct tutti_error *err)
{
    struct tutti_select_candidate *candidate = malloc(sizeof *candidate);
    if (!candidate)
        return tutti_fail_memory(err, "listing an algorithm");
    *candidate = (struct tutti_select_candidate){.next = selector->candidates,
                                                 .entry = tutti_entry_retain(entry),
                                                 .origin = origin,
                                                 .digest = tutti_entry_digest(entry)};
    selector->candidates = candidate;
    return map_candidate(selector, candidate, err);
}

enum tutti_status tutti_selector_add(struct tutti_selector *selector,
                                     const struct tutti_select_catalogue *catalogue,
                                     struct tutti_error *err)
{
    for (size_t i = 0; i < catalogue->count; i++)
        TUTTI_TRY(tutti_selector_add_candidate(selector, catalogue->entries[i], TUTTI_ORIGIN_LOADED,
                                               err));
    TUTTI_TRY(tutti_selector_exclude_ambiguous(selector, err));
    return tutti_tuning_append(&selector->tuning, &catalogue->tuning, err);
}

static bool has_files(const struct tutti_selector *selector)
{
    for (const struct tutti_select_candidate *at = selector->candidates; at; at = at->next)
        if (at->origin == TUTTI_ORIGIN_LOADED)
            return true;
    return false;
}

enum tutti_status tutti_selector_inherit(struct tutti_selector *selector,
                                         const struct tutti_selector *parent,
                                         struct tutti_error *err)
{
    for (const struct tutti_select_candidate *at = parent->candidates; at; at = at->next)
        if (at->origin == TUTTI_ORIGIN_LOADED)
            TUTTI_TRY(tutti_selector_add_candidate(selector, at->entry, TUTTI_ORIGIN_LOADED, err));
    selector->warned = parent->warned && !has_files(parent);
    TUTTI_TRY(tutti_selector_exclude_ambiguous(selector, err));
    return tutti_tuning_append(&selector->tuning, &parent->tuning, err);
}

static bool has_file_named(const struct tutti_selector *selector, const char *name)
{
    for (const struct tutti_select_candidate *at = selector->candidates; at; at = at->next)
        if (at->origin == TUTTI_ORIGIN_LOADED && strcmp(at->entry->name, name) == 0)
            return true;
    return false;
}

bool tutti_selector_knows(const struct tutti_selector *selector, const char *name)
{
    return has_file_named(selector, name) || tutti_classic_find(name);
}

enum tutti_status tutti_selector_force(struct tutti_selector *selector, const char *name,
                                       struct tutti_entry *file, struct tutti_error *err)
{
    free(selector->forced_name);
    selector->forced_name = name ? strdup(name) : NULL;
    selector->forced_file = NULL;
    if (!file)
        return !name || selector->forced_name ? TUTTI_OK : tutti_fail_memory(err, "for a name");

    uint64_t digest = tutti_entry_digest(file);
    struct tutti_select_candidate *known = selector->candidates;
    while (known && known->digest != digest)
        known = known->next;
    if (!known)
        TUTTI_TRY(tutti_selector_add_candidate(selector, file, TUTTI_ORIGIN_NAMED_FILE, err));
    selector->forced_file = known ? known : selector->candidates;
    return TUTTI_OK;
}

/* One call's search for the best candidate. */
struct search {
    struct tutti_selector *selector;
    const struct tutti_signature *call;
    const struct tutti_sum_tree *sum_tree; /* that the call must follow, or NULL */
    double bytes;
    struct tutti_select_candidate *best;
    double best_us;
    /* Why the candidate that came closest does not fit. */
    int closeness;
    struct tutti_error why_not;
};

static int root_of(const struct tutti_select_candidate *candidate)
{
    return tutti_collective_has_root(candidate->entry->collective)
               ? candidate->rank_map->endpoints[candidate->entry->root]
               : 0;
}

static bool comes_closer(struct search *search, int closeness)
{
    bool closer = closeness > search->closeness;
    search->closeness = TUTTI_MAX(search->closeness, closeness);
    return closer;
}

static bool fits(struct search *search, const struct tutti_select_candidate *candidate,
                 bool was_named)
{
    const struct tutti_entry *entry = candidate->entry;
    struct tutti_error *why = &search->why_not;
    if (entry->collective != search->call->kind) {
        if (comes_closer(search, 1))
            tutti_error_set(why, "'%s' is for %s", entry->name,
                            tutti_collective_name(entry->collective));
    } else if (!candidate->rank_map) {
        if (comes_closer(search, 2))
            tutti_error_set(why, "'%s' is for %d ranks", entry->name, entry->members->rank_count);
    } else if (candidate->rank_map->fit == TUTTI_FIT_NONE && !was_named) {
        if (comes_closer(search, 3))
            tutti_error_set(why, "'%s' is for other devices or hosts than these", entry->name);
    } else if (root_of(candidate) != search->call->root) {
        if (comes_closer(search, 4))
            tutti_error_set(why, "'%s' is for root %d, not %d", entry->name, root_of(candidate),
                            search->call->root);
    } else {
        return true;
    }
    return false;
}

/* A file is timed on the wiring that it describes, of which shared memory may be a stand-in. */
double tutti_selector_predict_us(const struct tutti_selector *selector,
                                 const struct tutti_select_candidate *candidate,
                                 double message_bytes)
{
    const struct tutti_cost *cost = &candidate->entry->cost;
    return candidate->origin == TUTTI_ORIGIN_CLASSIC && selector->cores
               ? tutti_host_work_predict_us(&candidate->host_work, cost, selector->cores,
                                            message_bytes)
               : tutti_cost_predict_us(cost, NULL, message_bytes);
}

/* A better fit to the devices wins, and then a shorter predicted time. Digests break ties, so that
 * the order of the files does not matter. */
static void consider(struct search *search, struct tutti_select_candidate *candidate,
                     bool was_named)
{
    if (!fits(search, candidate, was_named))
        return;
    const struct tutti_select_candidate *best = search->best;
    double us = tutti_selector_predict_us(search->selector, candidate, search->bytes);
    bool better = !best || candidate->rank_map->fit > best->rank_map->fit;
    if (!better && candidate->rank_map->fit == best->rank_map->fit)
        better = us != search->best_us ? us < search->best_us : candidate->digest < best->digest;
    if (better) {
        search->best = candidate;
        search->best_us = us;
    }
}

/* Returns TUTTI_ERR_UNSUPPORTED if the classic cannot do this collective on these ranks. */
static enum tutti_status find_classic(struct search *search, const struct tutti_engine *classic,
                                      struct tutti_select_candidate **out, struct tutti_error *err)
{
    for (*out = search->selector->candidates; *out; *out = (*out)->next) {
        const struct tutti_entry *entry = (*out)->entry;
        if ((*out)->classic == classic && entry->collective == search->call->kind &&
            entry->root == search->call->root)
            return TUTTI_OK;
    }
    TUTTI_TRY(tutti_selector_build_classic(search->selector, classic, search->call,
                                           search->sum_tree, err));
    *out = search->selector->candidates;
    (*out)->classic = classic;
    return TUTTI_OK;
}

static enum tutti_status search_by_name(struct search *search, const char *name,
                                        struct tutti_error *err)
{
    for (struct tutti_select_candidate *at = search->selector->candidates; at; at = at->next)
        if (at->origin == TUTTI_ORIGIN_LOADED && strcmp(at->entry->name, name) == 0)
            consider(search, at, true);
    const struct tutti_engine *classic = tutti_classic_find(name);
    if (!classic || has_file_named(search->selector, name))
        return TUTTI_OK;
    enum tutti_status status = find_classic(search, classic, &search->best, err);
    if (status != TUTTI_ERR_UNSUPPORTED)
        return status;
    tutti_error_set(&search->why_not, "'%s': %s", name, err->message);
    return TUTTI_OK;
}

/* In these algorithms every rank reduces the whole message. Past the executor's size, that also
 * keeps it from its fastest protocol, which no predicted time shows. */
static bool is_wasteful(const struct search *search, const struct tutti_select_candidate *candidate)
{
    uint64_t most_bytes = search->selector->whole_sum_bytes;
    return most_bytes && candidate->entry->collective == TUTTI_ALLREDUCE &&
           search->bytes > (double)most_bytes && candidate->classic->reduces_everywhere;
}

static void consider_fallbacks(struct search *search)
{
    for (struct tutti_select_candidate *at = search->selector->candidates; at; at = at->next)
        if (at->is_fallback && !is_wasteful(search, at))
            consider(search, at, false);
}

static enum tutti_status search_classics(struct search *search, struct tutti_error *err)
{
    consider_fallbacks(search);
    if (search->best)
        return TUTTI_OK;
    for (const struct tutti_engine *const *classic = tutti_classics; *classic; classic++) {
        struct tutti_select_candidate *candidate;
        enum tutti_status status = tutti_selector_affords_classic(search->selector, *classic,
                                                                  search->call, search->sum_tree)
                                       ? find_classic(search, *classic, &candidate, err)
                                       : TUTTI_ERR_UNSUPPORTED;
        if (status == TUTTI_OK)
            candidate->is_fallback = true;
        else if (status != TUTTI_ERR_UNSUPPORTED)
            return status;
    }
    consider_fallbacks(search);
    return search->best
               ? TUTTI_OK
               : tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "no classic does %s on %d ranks",
                            tutti_kind_name(search->call->kind), search->selector->rank_set.ranks);
}

static void warn_of_fallback(const struct search *search)
{
    struct tutti_selector *selector = search->selector;
    /* That all files are for other collectives matters only if nothing could be synthesized. */
    if (selector->warned || selector->rank_set.ranks == 1 ||
        (search->best && search->closeness <= 1))
        return;
    selector->warned = true;
    if (!selector->quiet)
        tutti_log(selector->settings, TUTTI_LOG_WARN,
                  "no algorithm file fits %s on these %d ranks, so %s algorithms run: %s",
                  tutti_kind_name(search->call->kind), selector->rank_set.ranks,
                  search->best ? "synthesized" : "classic",
                  search->closeness ? search->why_not.message : "TUTTI_ALGORITHMS names none");
}

static void report_rank_map(const struct tutti_selector *selector,
                            const struct tutti_select_candidate *candidate)
{
    struct tutti_rank_map *rank_map = candidate->rank_map;
    if (selector->quiet || rank_map->reported)
        return;
    rank_map->reported = true;
    if (rank_map->fit < TUTTI_FIT_ORDER)
        tutti_log(selector->settings, TUTTI_LOG_WARN,
                  "this is not the machine that '%s' was made for: %s", candidate->entry->name,
                  rank_map->fit == TUTTI_FIT_SIMILAR
                      ? "the devices have other addresses, so they are taken by index"
                      : "the devices or hosts differ, so they are taken in rank order");
    else if (rank_map->fit == TUTTI_FIT_ORDER)
        tutti_log(selector->settings, TUTTI_LOG_INFO,
                  "'%s' runs in rank order, for lack of device identities to compare",
                  candidate->entry->name);
}

/* Gives up the best candidate if it is a file that breaks the summation tree. */
static enum tutti_status check_sums(struct search *search, struct tutti_error *err)
{
    if (!search->sum_tree || !search->best || search->best->classic)
        return TUTTI_OK;
    TUTTI_TRY(tutti_selector_check_sums(search->selector, search->best, &search->why_not, err));
    if (search->best->breaks_sum_tree) {
        search->best = NULL;
        search->closeness = INT32_MAX;
    }
    return TUTTI_OK;
}

/* If the best file breaks the summation tree, only those that declare one may take its place. Any
 * other that happens to follow the tree was made for other sizes, and may be far too slow. */
static enum tutti_status search_files(struct search *search, struct tutti_error *err)
{
    for (bool is_retry = false; !search->best; is_retry = true) {
        for (struct tutti_select_candidate *at = search->selector->candidates; at; at = at->next)
            if (at->origin == TUTTI_ORIGIN_LOADED &&
                (!is_retry || (at->entry->sum_tree && !at->breaks_sum_tree)))
                consider(search, at, false);
        if (!search->best)
            break;
        TUTTI_TRY(check_sums(search, err));
    }
    return TUTTI_OK;
}

static enum tutti_status search_forced(struct search *search, struct tutti_error *err)
{
    struct tutti_selector *selector = search->selector;
    if (selector->forced_file)
        consider(search, selector->forced_file, true);
    else
        TUTTI_TRY(search_by_name(search, selector->forced_name, err));
    TUTTI_TRY(check_sums(search, err));
    return search->best ? TUTTI_OK
                        : tutti_fail(err, TUTTI_ERR_INPUT,
                                     "the algorithm asked for does not fit %s on %d ranks%s: %s",
                                     tutti_kind_name(search->call->kind), selector->rank_set.ranks,
                                     search->sum_tree ? " under TUTTI_INVARIANT" : "",
                                     search->why_not.message);
}

static enum tutti_status search_freely(struct search *search, const struct tutti_tuning_rule *rule,
                                       struct tutti_error *err)
{
    if (rule && rule->algorithm[0])
        TUTTI_TRY(search_by_name(search, rule->algorithm, err));
    TUTTI_TRY(check_sums(search, err));
    /* A tuning rule knows only the number of ranks, so it may not choose a file for other devices.
     */
    if (search->best && search->best->rank_map->fit != TUTTI_FIT_NONE)
        return TUTTI_OK;
    search->best = NULL;
    TUTTI_TRY(search_files(search, err));
    if (search->best)
        return TUTTI_OK;
    TUTTI_TRY(tutti_selector_synthesize(search->selector, search->call, search->sum_tree,
                                        search->bytes, &search->best, err));
    warn_of_fallback(search);
    search->closeness = INT32_MAX;
    return search->best ? TUTTI_OK : search_classics(search, err);
}

enum tutti_status tutti_selector_choose(struct tutti_selector *selector,
                                        const struct tutti_signature *call,
                                        struct tutti_choice *choice, struct tutti_error *err)
{
    int ranks = selector->rank_set.ranks;
    struct search search = {
        .selector = selector,
        .call = call,
        .bytes = (double)call->count * (double)tutti_type_bytes(call->type) *
                 tutti_collective_message_blocks(call->kind, ranks),
    };
    if (ranks > TUTTI_SELECT_MANY_RANKS && !selector->layout)
        TUTTI_TRY(tutti_host_layout_create(&selector->rank_set, selector->device, &selector->layout,
                                           err));
    if (selector->settings->invariant && tutti_collective_reduces(call->kind)) {
        TUTTI_TRY(tutti_selector_fix_sum_tree(selector, err));
        search.sum_tree = selector->sum_tree;
    }
    TUTTI_TRY(tutti_selector_add_images(selector, call, err));
    const struct tutti_tuning_rule *rule =
        tutti_tuning_find(&selector->tuning, call->kind, ranks, selector->device, search.bytes);
    TUTTI_TRY(selector->forced_file || selector->forced_name ? search_forced(&search, err)
                                                             : search_freely(&search, rule, err));
    report_rank_map(selector, search.best);
    *choice =
        (struct tutti_choice){search.best, rule ? rule->preference : (struct tutti_preference){0}};
    return TUTTI_OK;
}
