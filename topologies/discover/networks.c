/* Which NICs to probe, and which networks the probes show. A network's number is that of one of
 * its NICs. */
#include "support/array.h"
#include "support/sets.h"
#include "topologies/discover/survey.h"
#include "topologies/policy.h"

bool tutti_survey_needs_probes(const struct tutti_survey *survey)
{
    bool has_choice = false;
    for (int nic = 0; nic < survey->nic_count; nic++) {
        if (!tutti_survey_nic(survey, nic)->interface)
            return false;
        has_choice |= nic > 0 && survey->nics[nic].host == survey->nics[nic - 1].host;
    }
    return has_choice;
}

static bool is_sampled(const struct tutti_survey *survey)
{
    return survey->nic_count > TUTTI_PROBE_ALL_NICS;
}

void tutti_survey_choose_targets(const struct tutti_survey *survey, int nic, bool *targets)
{
    const struct tutti_found_nic *own = tutti_survey_nic(survey, nic);
    int hosts = survey->host_count, in_subnet = 0;
    for (int other = 0; other < survey->nic_count; other++) {
        targets[other] = tutti_nics_share_subnet(own, tutti_survey_nic(survey, other));
        in_subnet += targets[other];
    }
    for (int other = 0; other < survey->nic_count; other++) {
        int apart = abs(survey->nics[other].host - survey->nics[nic].host);
        targets[other] = apart > 0 && (!is_sampled(survey) ||
                                       TUTTI_MIN(apart, hosts - apart) <= TUTTI_PROBE_NEAR_HOSTS ||
                                       (targets[other] && in_subnet <= TUTTI_PROBE_SMALL_SUBNET));
    }
}

struct reach {
    struct tutti_survey *survey;
    const struct tutti_arrival *arrivals;
    int count;
    int *sets; /* room for the NICs and the hosts */
};

static int compare_arrivals(const void *left, const void *right)
{
    const struct tutti_arrival *a = left, *b = right;
    int order = tutti_compare_ints(&a->from, &b->from);
    return order ? order : tutti_compare_ints(&a->to, &b->to);
}

static bool has_arrived(const struct reach *reach, int from, int to)
{
    return bsearch(&(struct tutti_arrival){from, to}, reach->arrivals, reach->count,
                   sizeof *reach->arrivals, compare_arrivals);
}

static bool are_joined(const struct reach *reach, int a, int b)
{
    return reach->survey->nics[a].host != reach->survey->nics[b].host && has_arrived(reach, a, b) &&
           has_arrived(reach, b, a);
}

static bool reaches_network(const struct reach *reach, int nic, int network)
{
    const struct tutti_surveyed_nic *nics = reach->survey->nics;
    for (int member = 0; member < reach->survey->nic_count; member++)
        if (nics[member].network == network && nics[member].host != nics[nic].host &&
            !are_joined(reach, nic, member))
            return false;
    return true;
}

/* Every pair was probed, so a network has only NICs that all reached each other. */
static void find_cliques(const struct reach *reach)
{
    struct tutti_surveyed_nic *nics = reach->survey->nics;
    for (int i = 0; i < reach->count; i++) {
        int a = reach->arrivals[i].from, b = reach->arrivals[i].to;
        if (nics[a].network != TUTTI_NONE || nics[b].network != TUTTI_NONE ||
            !are_joined(reach, a, b))
            continue;
        nics[a].network = nics[b].network = a;
        for (int nic = 0; nic < reach->survey->nic_count; nic++)
            if (nics[nic].network == TUTTI_NONE && reaches_network(reach, nic, a))
                nics[nic].network = a;
    }
}

/* After a sample, NICs that reach a third one are taken to reach each other. */
static void find_components(const struct reach *reach)
{
    struct tutti_surveyed_nic *nics = reach->survey->nics;
    tutti_sets_reset(reach->sets, reach->survey->nic_count);
    for (int i = 0; i < reach->count; i++) {
        int a = reach->arrivals[i].from, b = reach->arrivals[i].to;
        if (are_joined(reach, a, b)) {
            tutti_sets_join(reach->sets, a, b);
            nics[a].network = a;
        }
    }
    for (int nic = 0; nic < reach->survey->nic_count; nic++)
        if (nics[nic].network != TUTTI_NONE)
            nics[nic].network = tutti_sets_find(reach->sets, nic);
}

static int position_on_host(const struct tutti_survey *survey, int nic)
{
    int first = nic;
    while (first > 0 && survey->nics[first - 1].host == survey->nics[nic].host)
        first--;
    return nic - first;
}

/* Separate InfiniBand subnets often have the same prefix, and managers with the same LID. Then
 * their ports' LIDs repeat too, which they cannot within one subnet. */
static bool lids_repeat(const struct tutti_survey *survey)
{
    for (int a = 0; a < survey->nic_count; a++) {
        const struct tutti_found_nic *one = tutti_survey_nic(survey, a);
        for (int b = 0; b < a; b++)
            if (one->lid == tutti_survey_nic(survey, b)->lid &&
                one->fabric == tutti_survey_nic(survey, b)->fabric)
                return true;
    }
    return false;
}

/* InfiniBand's subnets, or where they cannot be told apart, its rails. */
static void find_subnets(struct tutti_survey *survey)
{
    bool by_rail = lids_repeat(survey);
    for (int nic = 0; nic < survey->nic_count; nic++) {
        int first = 0, rail = position_on_host(survey, nic);
        while (tutti_survey_nic(survey, first)->fabric != tutti_survey_nic(survey, nic)->fabric ||
               (by_rail && position_on_host(survey, first) != rail))
            first++;
        survey->nics[nic].network = first;
    }
}

/* One network, as without discovery. Of a host's interfaces it has the first, which is the control
 * plane's. */
static void assume_network(struct tutti_survey *survey)
{
    for (int nic = 0; nic < survey->nic_count; nic++)
        survey->nics[nic].network =
            survey->nic_kind != TUTTI_FOUND_INTERFACE || position_on_host(survey, nic) == 0
                ? 0
                : TUTTI_NONE;
}

static bool is_slow(const struct tutti_survey *survey, int nic)
{
    uint64_t own = tutti_survey_nic(survey, nic)->mbit_per_s;
    for (int other = nic - position_on_host(survey, nic);
         other < survey->nic_count && survey->nics[other].host == survey->nics[nic].host; other++)
        if (survey->nics[other].network != TUTTI_NONE && own > 0 &&
            own * TUTTI_MANAGEMENT_NIC_RATIO <= tutti_survey_nic(survey, other)->mbit_per_s)
            return true;
    return false;
}

static bool joins_hosts(const struct reach *reach, bool without_slow)
{
    const struct tutti_survey *survey = reach->survey;
    int hosts = survey->host_count;
    tutti_sets_reset(reach->sets, hosts + survey->nic_count);
    for (int nic = 0; nic < survey->nic_count; nic++)
        if (survey->nics[nic].network != TUTTI_NONE && !(without_slow && is_slow(survey, nic)))
            tutti_sets_join(reach->sets, survey->nics[nic].host, hosts + survey->nics[nic].network);
    for (int host = 1; host < hosts; host++)
        if (tutti_sets_find(reach->sets, host) != tutti_sets_find(reach->sets, 0))
            return false;
    return true;
}

enum tutti_status tutti_survey_find_networks(struct tutti_survey *survey,
                                             struct tutti_arrival *arrivals, int count,
                                             bool *is_assumed, struct tutti_error *err)
{
    for (int i = 0; i < count; i++)
        if (arrivals[i].from < 0 || arrivals[i].from >= survey->nic_count || arrivals[i].to < 0 ||
            arrivals[i].to >= survey->nic_count)
            return tutti_fail(err, TUTTI_ERR_INPUT, "a probe is reported for an unknown NIC");
    struct reach reach = {survey, arrivals, count,
                          tutti_array_create(survey->host_count + survey->nic_count, sizeof(int))};
    if (!reach.sets)
        return tutti_fail_memory(err, "finding the networks");
    if (count > 0)
        qsort(arrivals, count, sizeof *arrivals, compare_arrivals);
    if (survey->nic_kind == TUTTI_FOUND_INFINIBAND)
        find_subnets(survey);
    else
        (is_sampled(survey) ? find_components : find_cliques)(&reach);
    *is_assumed = !joins_hosts(&reach, false);
    if (*is_assumed)
        assume_network(survey);
    /* A management port carries data only when nothing else is left. */
    bool can_spare_slow = joins_hosts(&reach, true);
    for (int nic = 0; nic < survey->nic_count && can_spare_slow; nic++)
        if (is_slow(survey, nic))
            survey->nics[nic].network = TUTTI_NONE;
    free(reach.sets);
    return TUTTI_OK;
}
