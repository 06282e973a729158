#include "runtime/select/ambiguity.h"

#include "ir/hosts.h"
#include "runtime/select/machine.h"
#include "support/array.h"
#include "support/random.h"

/* The files that are for one group of hosts, with one wiring, and fit the communicator. */
struct match {
    struct tutti_rank_map *rank_map;
    struct tutti_entry *entry; /* one of them */
    uint64_t hosts;            /* of the names; 0 where the files name none */
};

struct matches {
    struct match *items;
    size_t count, capacity;
    enum tutti_fit best;
};

static const char *first_host(const struct tutti_entry *entry)
{
    return tutti_topology_rank(entry->members, 0)->host;
}

static uint64_t hash_hosts(const struct tutti_topology *members)
{
    uint64_t sum = 0;
    for (int rank = 0; rank < members->rank_count; rank++) {
        const char *host = tutti_topology_rank(members, rank)->host;
        sum += host ? tutti_hash_text(0, host) : 0;
    }
    return sum;
}

static bool list_matches(const struct tutti_selector *selector, struct matches *matches)
{
    for (struct tutti_select_candidate *at = selector->candidates; at; at = at->next) {
        if (at->origin != TUTTI_ORIGIN_LOADED || !at->rank_map ||
            at->rank_map->fit == TUTTI_FIT_NONE)
            continue;
        size_t known = matches->count;
        while (known > 0 && matches->items[known - 1].rank_map != at->rank_map)
            known--;
        if (known > 0)
            continue;
        if (!TUTTI_RESERVE(matches->items, matches->capacity, matches->count + 1))
            return false;
        matches->items[matches->count++] =
            (struct match){at->rank_map, at->entry, hash_hosts(at->entry->members)};
        matches->best = TUTTI_MAX(matches->best, at->rank_map->fit);
    }
    return true;
}

/* Whether one of the best matches has that wiring for those hosts. A `hosts` of 0 means any. */
static bool is_offered(const struct matches *matches, uint64_t hosts, uint64_t wiring)
{
    for (const struct match *it = matches->items; it < matches->items + matches->count; it++)
        if (it->rank_map->fit == matches->best && it->hosts && (!hosts || it->hosts == hosts) &&
            it->entry->wiring.hash == wiring)
            return true;
    return false;
}

static bool is_offered_by_all(const struct matches *matches, uint64_t wiring)
{
    for (const struct match *it = matches->items; it < matches->items + matches->count; it++)
        if (it->rank_map->fit == matches->best && it->hosts &&
            !is_offered(matches, it->hosts, wiring))
            return false;
    return true;
}

/* Whether several groups of hosts fit equally well, and have no wiring in common. */
static bool has_rivals(const struct matches *matches)
{
    uint64_t first = 0;
    for (const struct match *it = matches->items; it < matches->items + matches->count; it++) {
        if (it->rank_map->fit != matches->best || !it->hosts)
            continue;
        first = first ? first : it->hosts;
        if (it->hosts == first && is_offered_by_all(matches, it->entry->wiring.hash))
            return false;
    }
    return first != 0;
}

/* Whether any file, for however many ranks, shows that the cluster's hosts are not all alike. */
static bool is_from_uneven_cluster(const struct tutti_selector *selector, const struct match *match)
{
    const struct tutti_topology *seen = NULL;
    for (const struct tutti_select_candidate *at = selector->candidates; at; at = at->next) {
        if (!at->entry->wiring.has_unlike_hosts || at->entry->members == seen)
            continue;
        seen = at->entry->members;
        if (tutti_topology_has_host(seen, first_host(match->entry)))
            return true;
    }
    return false;
}

/* A job on one host with no GPUs of its own is only trying out a cluster's files, so no choice of
 * hosts is wrong for it. */
static bool is_guess(const struct tutti_selector *selector, const struct matches *matches,
                     const struct match *match, bool rivals)
{
    const struct tutti_rank_set *rank_set = &selector->rank_set;
    bool stands_in = !rank_set->is_subset && match->rank_map->fit == TUTTI_FIT_ORDER &&
                     !tutti_rank_set_spans_hosts(rank_set);
    return match->hosts && match->rank_map->fit == matches->best &&
           (rivals || (!stands_in && is_from_uneven_cluster(selector, match)));
}

static void report(const struct tutti_selector *selector, struct tutti_entry *entry)
{
    if (selector->quiet || atomic_exchange(&entry->is_reported, true))
        return;
    tutti_log(
        selector->settings, TUTTI_LOG_WARN,
        "ambiguous hosts: '%s' and its like are not used, since the hosts that they were built "
        "for (%s...) are wired differently, and these (%s...) are not known by name; give "
        "their names to synth build --hosts, or set TUTTI_HOST",
        entry->name, first_host(entry), selector->rank_set.identities[0].host);
}

/* For a job whose hosts no file names. A file without host names suits any hosts, and is excluded
 * only if the job's may be among the damaged ones. That is possible where the other files have
 * made-up host names, since real ones would have matched. */
static void rule_out_unnamed(const struct tutti_selector *selector, const struct matches *matches)
{
    bool rivals = has_rivals(matches), may_be_damaged = false;
    struct tutti_entry *guessed = NULL;
    for (const struct match *it = matches->items; it < matches->items + matches->count; it++)
        if (is_guess(selector, matches, it, rivals)) {
            guessed = it->entry;
            may_be_damaged |= !tutti_host_is_real(first_host(it->entry));
        }
    if (!guessed)
        return;
    report(selector, guessed);
    for (const struct match *it = matches->items; it < matches->items + matches->count; it++)
        if (it->hosts || may_be_damaged)
            it->rank_map->fit = TUTTI_FIT_NONE;
}

/* The files that name this job's hosts say how they are wired. Files for other hosts may serve the
 * collectives that those lack, but only if they have the same wiring. */
static void rule_out_other_wirings(const struct matches *matches)
{
    for (const struct match *it = matches->items; it < matches->items + matches->count; it++)
        if (it->rank_map->fit < TUTTI_FIT_HOSTS && !is_offered(matches, 0, it->entry->wiring.hash))
            it->rank_map->fit = TUTTI_FIT_NONE;
}

enum tutti_status tutti_selector_exclude_ambiguous(struct tutti_selector *selector,
                                                   struct tutti_error *err)
{
    struct matches matches = {0};
    bool is_listed = list_matches(selector, &matches);
    if (is_listed && matches.count == 0)
        return TUTTI_OK;
    if (is_listed && matches.best == TUTTI_FIT_HOSTS)
        rule_out_other_wirings(&matches);
    else if (is_listed)
        rule_out_unnamed(selector, &matches);
    free(matches.items);
    return is_listed ? TUTTI_OK : tutti_fail_memory(err, "matching hosts");
}
