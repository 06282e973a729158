/* The three ways to bootstrap: by unique id, by the application's allgather, and through a
 * launcher. */
#include "runtime/bootstrap/bootstrap.h"

#include "runtime/bootstrap/locate.h"
#include "runtime/control/plane.h"
#include "runtime/identity.h"
#include "runtime/socket/interface.h"

struct unique_id {
    char magic[8];
    struct tutti_token token;
    uint64_t session;
    struct tutti_addresses addresses;
};

_Static_assert(sizeof(struct unique_id) <= sizeof(struct tutti_unique_id), "an id is 128 bytes");

static const char id_magic[8] = "tutti-3";

enum tutti_status tutti_bootstrap_create_id(const struct tutti_settings *settings,
                                            struct tutti_unique_id *id, struct tutti_error *err)
{
    struct tutti_bootstrap_handle handle = {0};
    TUTTI_TRY(tutti_interface_choose(settings, NULL, &handle.address, err));
    struct tutti_interfaces interfaces;
    struct tutti_addresses own = tutti_interfaces_choose(settings, &handle.address, &interfaces);
    memcpy(handle.alternatives, own.at + 1, sizeof handle.alternatives);
    TUTTI_TRY(tutti_server_add_session(&handle, settings->timeout_ns, err));
    *id = (struct tutti_unique_id){0};
    memcpy(id->bytes, id_magic, sizeof id_magic);
    memcpy(id->bytes + offsetof(struct unique_id, token), &handle.token, sizeof handle.token);
    memcpy(id->bytes + offsetof(struct unique_id, session), &handle.session, sizeof handle.session);
    own.at[0] = handle.address;
    memcpy(own.at + 1, handle.alternatives, sizeof handle.alternatives);
    memcpy(id->bytes + offsetof(struct unique_id, addresses), &own, sizeof own);
    return TUTTI_OK;
}

/* A job within one host listens only on its loopback interface, whichever the settings name. */
static enum tutti_status create_plane(const struct tutti_control *shape, bool local,
                                      const struct tutti_address *toward,
                                      struct tutti_plane **plane, struct tutti_error *err)
{
    struct tutti_address own, loopback = tutti_address_loopback();
    TUTTI_TRY(
        tutti_interface_choose(shape->settings, local && !toward ? &loopback : toward, &own, err));
    if (local && !shape->settings->socket_address)
        own = tutti_address_loopback_like(&own);
    return tutti_plane_create(shape, &own, plane, err);
}

/* Only the server's reply shows whether the job is within one host. So an endpoint opens a second
 * listener, on the loopback interface, and keeps the one that the reply names. */
static enum tutti_status join(struct tutti_plane *plane,
                              const struct tutti_bootstrap_handle *handle,
                              struct tutti_token *token, struct tutti_error *err)
{
    struct tutti_control *control = &plane->control;
    struct tutti_address loopback = tutti_address_loopback_like(&control->address);
    struct tutti_listener local = {0};
    if (!plane->settings.socket_address && !tutti_address_is_loopback(&control->address))
        tutti_listener_open(&local, &loopback, &plane->token, plane->handshakes,
                            TUTTI_PENDING_HANDSHAKES, NULL);
    struct tutti_hello hello = {control->endpoint,
                                control->endpoints,
                                control->ranks,
                                .addresses = plane->listener.addresses,
                                .local = local.open ? local.addresses.at[0] : control->address,
                                .network_space = tutti_network_space_id(),
                                .timeout_ns = plane->settings.timeout_ns};
    enum tutti_status status =
        tutti_bootstrap_join(handle, &hello, &plane->settings, plane->addresses, token, err);
    if (status != TUTTI_OK || !local.open ||
        !tutti_address_is_loopback(&plane->addresses[control->endpoint].at[0])) {
        tutti_listener_close(&local);
        return status;
    }
    pthread_mutex_lock(&plane->lock);
    tutti_listener_close(&plane->listener);
    plane->listener = local;
    control->address = local.addresses.at[0];
    pthread_mutex_unlock(&plane->lock);
    return TUTTI_OK;
}

static enum tutti_status bootstrap_by_id(const struct tutti_unique_id *bytes,
                                         const struct tutti_control *shape,
                                         struct tutti_plane **plane, struct tutti_token *token,
                                         struct tutti_error *err)
{
    struct unique_id id;
    memcpy(&id, bytes, sizeof id);
    const struct tutti_address *first = id.addresses.at;
    if (memcmp(id.magic, id_magic, sizeof id_magic) != 0 ||
        (first->family != AF_INET && first->family != AF_INET6))
        return tutti_fail(err, TUTTI_ERR_INPUT, "the unique id is not one that this library made");
    struct tutti_bootstrap_handle handle = {
        .address = *first, .token = id.token, .session = id.session};
    memcpy(handle.alternatives, first + 1, sizeof handle.alternatives);
    TUTTI_TRY(create_plane(shape, false, first, plane, err));
    return join(*plane, &handle, token, err);
}

/* What ranks exchange through the application's allgather. A rank that has failed still calls it,
 * or the others would hang. */
struct rank_info {
    uint64_t network_namespace;
    struct tutti_token share;
    struct tutti_addresses addresses;
    int32_t status, endpoint, ranks;
};

static enum tutti_status exchange_infos(const struct tutti_config *config,
                                        const struct tutti_control *shape,
                                        const struct rank_info *mine, struct rank_info *all,
                                        struct tutti_error *err)
{
    if (config->allgather(config->context, mine, all, sizeof *mine) != 0)
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "the application's allgather failed");
    TUTTI_TRY(mine->status);
    for (int peer = 0; peer < shape->endpoints; peer++) {
        if (all[peer].status != TUTTI_OK)
            return tutti_fail(err, TUTTI_ERR_PEER, "rank %d failed to set up its sockets", peer);
        if (all[peer].endpoint != peer || all[peer].ranks != shape->ranks)
            return tutti_fail(err, TUTTI_ERR_MISMATCH,
                              "place %d of the application's allgather holds rank %d of %d, where "
                              "rank %d of %d belongs",
                              peer, all[peer].endpoint, all[peer].ranks, peer, shape->ranks);
    }
    return TUTTI_OK;
}

static enum tutti_status exchange_addresses(const struct tutti_config *config,
                                            const struct tutti_control *shape,
                                            struct rank_info *all, struct tutti_plane **plane,
                                            struct tutti_error *err)
{
    struct rank_info mine = {.network_namespace = tutti_network_space_id(),
                             .endpoint = shape->endpoint,
                             .ranks = shape->ranks};
    mine.status = tutti_token_random(&mine.share, err);
    TUTTI_TRY(exchange_infos(config, shape, &mine, all, err));

    bool local = mine.network_namespace != 0;
    for (int peer = 0; peer < shape->endpoints; peer++)
        local &= all[peer].network_namespace == mine.network_namespace;
    mine.status = create_plane(shape, local, NULL, plane, err);
    if (mine.status == TUTTI_OK)
        mine.addresses = (*plane)->listener.addresses;
    return exchange_infos(config, shape, &mine, all, err);
}

static enum tutti_status bootstrap_by_callback(const struct tutti_config *config,
                                               const struct tutti_control *shape,
                                               struct tutti_plane **plane,
                                               struct tutti_token *token, struct tutti_error *err)
{
    struct rank_info *all = tutti_array_create(shape->endpoints, sizeof *all);
    if (!all)
        return tutti_fail_memory(err, "for the bootstrap");
    enum tutti_status status = exchange_addresses(config, shape, all, plane, err);
    for (int peer = 0; status == TUTTI_OK && peer < shape->endpoints; peer++)
        (*plane)->addresses[peer] = all[peer].addresses;
    *token = all[0].share;
    free(all);
    return status;
}

static enum tutti_status bootstrap_by_launcher(const struct tutti_launcher_job *job,
                                               const struct tutti_control *shape,
                                               struct tutti_plane **plane,
                                               struct tutti_token *token, struct tutti_error *err)
{
    struct tutti_bootstrap_handle handle;
    struct tutti_bootstrap_server *server = NULL;
    bool local;
    TUTTI_TRY(tutti_bootstrap_locate(job, shape->settings, &handle, &local, err));
    bool routed =
        !tutti_address_is_loopback(&handle.address) && !tutti_address_is_wildcard(&handle.address);
    TUTTI_TRY(create_plane(shape, local, local || routed ? &handle.address : NULL, plane, err));
    if (shape->endpoints == 1)
        return tutti_token_random(token, err);
    if (shape->endpoint != 0)
        return join(*plane, &handle, token, err);
    TUTTI_TRY(tutti_bootstrap_start_server(handle, local, &server, err));
    /* If another job's server has our address, our other ranks may have connected to it. Joining it
     * as a second rank 0 makes that job's bootstrap fail, so that it does not run with our
     * ranks. */
    handle.launched = server;
    enum tutti_status status = join(*plane, &handle, token, err);
    if (server)
        tutti_server_close(server);
    else if (status != TUTTI_OK)
        tutti_error_prefix(err, "another job on this host has the same bootstrap address");
    return status;
}

static enum tutti_status find_shape(const struct tutti_config *config,
                                    struct tutti_launcher_job *job, struct tutti_control *shape,
                                    struct tutti_error *err)
{
    int64_t rank = config->rank, ranks = config->ranks, agents = config->agents;
    if (!config->unique_id && !config->allgather) {
        TUTTI_TRY(tutti_launcher_read_job(shape->settings, job, err));
        rank = job->rank;
        ranks = job->size - agents;
    }
    if (ranks < 1 || agents < 0 || ranks + agents > TUTTI_MAX_ENDPOINTS)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "a job of %d ranks and %d agents: it needs a rank, and at most %d in all",
                          (int)ranks, (int)agents, TUTTI_MAX_ENDPOINTS);
    if (rank < 0 || rank >= ranks + agents)
        return tutti_fail(err, TUTTI_ERR_INPUT, "rank %d is out of range in a job of %d", (int)rank,
                          (int)(ranks + agents));
    shape->origin = shape->endpoint = (int)rank;
    shape->ranks = (int)ranks;
    shape->endpoints = (int)(ranks + agents);
    return TUTTI_OK;
}

enum tutti_status tutti_bootstrap(const struct tutti_config *config,
                                  const struct tutti_settings *settings, struct tutti_control **out,
                                  struct tutti_error *err)
{
    struct tutti_control shape = {.settings = settings};
    struct tutti_launcher_job job = {0};
    struct tutti_plane *plane = NULL;
    struct tutti_token token;
    TUTTI_TRY(find_shape(config, &job, &shape, err));
    if (shape.endpoint == 0) /* before the bootstrap, which a misspelled setting may break */
        tutti_settings_warn_of_unknown(settings);
    enum tutti_status status =
        config->unique_id   ? bootstrap_by_id(config->unique_id, &shape, &plane, &token, err)
        : config->allgather ? bootstrap_by_callback(config, &shape, &plane, &token, err)
                            : bootstrap_by_launcher(&job, &shape, &plane, &token, err);
    return tutti_plane_open(status, plane, &token, out, err);
}
