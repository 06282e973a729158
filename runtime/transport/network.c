/* Probing the transports, and choosing among them for a pair of endpoints. */
#include "runtime/transport/network_state.h"

#include <stdio.h>

#include "support/array.h"

/* TUTTI_TRANSPORT's choices, in their order. */
static const int choices[] = {TUTTI_NONE, TUTTI_SHM, TUTTI_TCP, TUTTI_VERBS};

/* Only sockets can follow a map of addresses. */
static int required_transport(const struct tutti_settings *settings)
{
    return settings->socket_map ? TUTTI_TCP : choices[settings->transport];
}

static bool is_allowed(const struct tutti_settings *settings, int transport)
{
    if (required_transport(settings) != TUTTI_NONE)
        return transport == required_transport(settings);
    return !(transport == TUTTI_SHM && settings->shm_disable) &&
           !(transport == TUTTI_VERBS && settings->ib_disable);
}

bool tutti_network_allows_verbs(const struct tutti_settings *settings)
{
    return is_allowed(settings, TUTTI_VERBS);
}

static enum tutti_status probe(struct tutti_network *network, int index, struct tutti_error *err)
{
    const struct tutti_settings *settings = network->control->settings;
    const struct tutti_transport *transport = network->transports[index];
    struct tutti_probe_results *mine = &network->probe_results[network->control->endpoint];
    /* An endpoint's connections to itself always use shared memory. */
    if (!is_allowed(settings, index) && index != TUTTI_SHM)
        return TUTTI_OK;
    enum tutti_status status =
        transport->probe(network->control, &mine->infos[index], &network->states[index], err);
    network->probed[index] = status == TUTTI_OK;
    mine->usable[index] = status == TUTTI_OK && is_allowed(settings, index);
    if (status != TUTTI_ERR_UNSUPPORTED)
        return status;
    tutti_error_prefix(err, "the %s transport is not available", transport->name);
    if (index == required_transport(settings))
        return status;
    tutti_log(settings, TUTTI_LOG_INFO, "rank %d: %s", network->control->endpoint, err->message);
    return TUTTI_OK;
}

int tutti_network_next_transport(const struct tutti_network *network, int a, int b, int first)
{
    const struct tutti_probe_results *one = &network->probe_results[a],
                                     *other = &network->probe_results[b];
    for (int index = first; index < TUTTI_TRANSPORT_COUNT; index++) {
        const struct tutti_transport *transport = network->transports[index];
        if (one->usable[index] && other->usable[index] &&
            (!transport->reaches || transport->reaches(&one->infos[index], &other->infos[index])))
            return index;
    }
    return TUTTI_TRANSPORT_COUNT;
}

bool tutti_network_shares_memory(const struct tutti_network *network, int a, int b)
{
    return a == b || tutti_network_next_transport(network, a, b, 0) == TUTTI_SHM;
}

static void name_sets(struct tutti_network *network)
{
    strcpy(network->names[0], "none");
    for (size_t set = 1; set < TUTTI_LENGTH(network->names); set++)
        for (int index = 0, length = 0; index < TUTTI_TRANSPORT_COUNT; index++)
            if (set >> index & 1)
                length += sprintf(network->names[set] + length, "%s%s", length ? "+" : "",
                                  network->transports[index]->name);
}

static enum tutti_status probe_all(struct tutti_network *network, struct tutti_error *err)
{
    struct tutti_control *control = network->control;
    network->probe_results = tutti_array_create(control->endpoints, sizeof *network->probe_results);
    network->entries = tutti_array_create(control->endpoints, sizeof *network->entries);
    if (!network->probe_results || !network->entries)
        return tutti_fail_memory(err, "creating a network");
    if (control->settings->socket_map && choices[control->settings->transport] != TUTTI_NONE &&
        choices[control->settings->transport] != TUTTI_TCP)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "TUTTI_SOCKET_MAP, which tools/emulate sets, needs the tcp transport");
    for (int index = 0; index < TUTTI_TRANSPORT_COUNT; index++)
        TUTTI_TRY(probe(network, index, err));
    TUTTI_TRY(tutti_control_allgather(control, &network->probe_results[control->endpoint],
                                      network->probe_results, sizeof *network->probe_results, err));
    network->local = true;
    for (int peer = 1; peer < control->endpoints; peer++)
        network->local &= tutti_network_shares_memory(network, 0, peer);
    name_sets(network);
    return TUTTI_OK;
}

enum tutti_status tutti_network_create(struct tutti_control *control, struct tutti_network **out,
                                       struct tutti_error *err)
{
    struct tutti_error error;
    struct tutti_network *network = malloc(sizeof *network);
    if (!network)
        return tutti_control_latch(control, tutti_fail_memory(&error, "creating a network"), &error,
                                   err);
    *network = (struct tutti_network){
        .control = control,
        .attempts_end = &network->attempts,
        .transports = {&tutti_shm_transport, &tutti_verbs_transport, &tutti_tcp_transport}};
    enum tutti_status status =
        tutti_control_latch(control, probe_all(network, &error), &error, err);
    if (status == TUTTI_OK)
        *out = network;
    else
        tutti_network_destroy(network);
    return status;
}

void tutti_network_destroy(struct tutti_network *network)
{
    if (!network)
        return;
    tutti_network_drop_attempts(network);
    for (int peer = 0; network->entries && peer < network->control->endpoints; peer++)
        for (struct tutti_connection_entry *at = network->entries[peer], *next; at; at = next) {
            next = at->next;
            if (at->connection)
                at->connection->transport->close(at->connection);
            free(at);
        }
    for (int index = 0; index < TUTTI_TRANSPORT_COUNT; index++)
        if (network->probed[index] && network->transports[index]->destroy)
            network->transports[index]->destroy(network->states[index]);
    free(network->entries);
    free(network->probe_results);
    free(network);
}

bool tutti_network_is_local(const struct tutti_network *network)
{
    return network->local;
}

bool tutti_network_is_forced(const struct tutti_network *network)
{
    int required = required_transport(network->control->settings);
    return required != TUTTI_NONE && required != TUTTI_SHM;
}

bool tutti_network_reaches_device(struct tutti_network *network,
                                  const struct tutti_connection_request *request, size_t bytes)
{
    int index = tutti_network_next_transport(network, network->control->endpoint,
                                             request->connector.peer, TUTTI_VERBS);
    return index < TUTTI_TRANSPORT_COUNT && network->transports[index]->reaches_device &&
           network->transports[index]->reaches_device(network->states[index], request, bytes);
}

const char *tutti_network_describe(struct tutti_network *network,
                                   struct tutti_connection *const *connections, size_t count)
{
    unsigned to_peers = 0, to_self = 0;
    for (size_t i = 0; i < count; i++)
        for (int index = 0; connections[i] && index < TUTTI_TRANSPORT_COUNT; index++)
            if (connections[i]->transport == network->transports[index])
                *(connections[i]->peer == network->control->endpoint ? &to_self : &to_peers) |=
                    1U << index;
    return network->names[to_peers ? to_peers : to_self];
}
