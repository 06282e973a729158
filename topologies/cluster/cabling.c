#include "topologies/cluster/cabling.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "ir/maxima.h"
#include "support/array.h"
#include "support/random.h"

void tutti_cabling_release(struct tutti_cabling *cabling)
{
    free(cabling->hosts);
    free(cabling->ports);
    free(cabling->switches);
    free(cabling->trunks);
    tutti_counters_free(&cabling->host_numbers);
}

static bool check_memory(struct tutti_cabling *cabling, bool has_memory)
{
    if (!has_memory)
        cabling->wiring->status = tutti_fail_memory(cabling->wiring->err, "reading a cluster");
    return has_memory;
}

static bool check_limit(struct tutti_cabling *cabling, int count, int most, const char *what)
{
    if (count >= most)
        tutti_wiring_refuse(cabling->wiring, "past the limit of %d %s", most, what);
    return tutti_wiring_ok(cabling->wiring);
}

uint32_t *tutti_cabling_counter(struct tutti_cabling *cabling, struct tutti_counters *counters,
                                const char *name, size_t length)
{
    if (!tutti_wiring_ok(cabling->wiring))
        return NULL;
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = tutti_hash_add(hash, tolower((unsigned char)name[i]));
    uint32_t *counter = tutti_counter_at(counters, hash);
    check_memory(cabling, counter);
    return counter;
}

/* A short name is kept with its dot, so that it never stands in the way of a whole one. */
static uint32_t *short_name_counter(struct tutti_cabling *cabling, const char *name)
{
    char key[TUTTI_HOST_NAME_BYTES + 1];
    snprintf(key, sizeof key, ".%.*s", (int)strcspn(name, "."), name);
    return tutti_cabling_counter(cabling, &cabling->host_numbers, key, strlen(key));
}

int tutti_cabling_add_host(struct tutti_cabling *cabling, const char *name)
{
    uint32_t *number = tutti_cabling_counter(cabling, &cabling->host_numbers, name, strlen(name));
    if (!number || *number)
        return number ? (int)*number - 1 : TUTTI_NONE;
    if (!check_limit(cabling, cabling->host_count, TUTTI_MAX_RANKS, "hosts") ||
        !check_memory(cabling, TUTTI_RESERVE(cabling->hosts, cabling->host_capacity,
                                             cabling->host_count + 1)))
        return TUTTI_NONE;
    struct tutti_cabled_host *host = &cabling->hosts[cabling->host_count];
    snprintf(host->name, sizeof host->name, "%s", name);
    host->first_port = host->last_port = TUTTI_NONE;
    *number = ++cabling->host_count;
    number = short_name_counter(cabling, name);
    /* A short name that several hosts share finds none of them. */
    if (number)
        *number = *number ? UINT32_MAX : (uint32_t)cabling->host_count;
    return number ? cabling->host_count - 1 : TUTTI_NONE;
}

int tutti_cabling_find_host(struct tutti_cabling *cabling, const char *name)
{
    uint32_t *number = tutti_cabling_counter(cabling, &cabling->host_numbers, name, strlen(name));
    if (number && *number && *name != '.')
        return (int)*number - 1;
    number = short_name_counter(cabling, name);
    if (!number || !*number || *number == UINT32_MAX)
        return TUTTI_NONE;
    /* Two names with different domains are two hosts. */
    bool differs = strchr(name, '.') && strchr(cabling->hosts[*number - 1].name, '.');
    return differs ? TUTTI_NONE : (int)*number - 1;
}

int tutti_cabling_add_switch(struct tutti_cabling *cabling, const char *name)
{
    if (!check_limit(cabling, cabling->switch_count, TUTTI_MAX_SWITCHES, "switches") ||
        !check_memory(cabling, TUTTI_RESERVE(cabling->switches, cabling->switch_capacity,
                                             cabling->switch_count + 1)))
        return TUTTI_NONE;
    char *own = cabling->switches[cabling->switch_count].name;
    snprintf(own, sizeof cabling->switches->name, "%s", name);
    for (; *own; own++)
        if (!isalnum((unsigned char)*own) && !strchr("-._", *own))
            *own = '_';
    return cabling->switch_count++;
}

static bool has_room_for_cable(struct tutti_cabling *cabling)
{
    return check_limit(cabling, cabling->port_count + cabling->trunk_count, TUTTI_MAX_CABLES,
                       "cables");
}

int tutti_cabling_add_port(struct tutti_cabling *cabling, struct tutti_host_port port)
{
    if (!has_room_for_cable(cabling) ||
        !check_memory(cabling, TUTTI_RESERVE(cabling->ports, cabling->port_capacity,
                                             cabling->port_count + 1)))
        return TUTTI_NONE;
    struct tutti_cabled_host *host = &cabling->hosts[port.host];
    int added = cabling->port_count++;
    port.next = TUTTI_NONE;
    cabling->ports[added] = port;
    *(host->first_port == TUTTI_NONE ? &host->first_port : &cabling->ports[host->last_port].next) =
        added;
    return host->last_port = added;
}

void tutti_cabling_add_trunk(struct tutti_cabling *cabling, struct tutti_trunk trunk)
{
    if (has_room_for_cable(cabling) &&
        check_memory(cabling, TUTTI_RESERVE(cabling->trunks, cabling->trunk_capacity,
                                            cabling->trunk_count + 1)))
        cabling->trunks[cabling->trunk_count++] = trunk;
}
