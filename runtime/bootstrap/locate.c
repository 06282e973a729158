#include "runtime/bootstrap/locate.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "runtime/bootstrap/user_token.h"
#include "runtime/socket/interface.h"

/* Without MASTER_PORT, a job takes a port from its identity, below the ephemeral range. */
#define FIRST_DERIVED_PORT 20000
#define DERIVED_PORTS 10000

static struct tutti_token derive(const struct tutti_token *key, const char *purpose)
{
    return tutti_token_sign(key, purpose, strlen(purpose));
}

/* Only this user can connect to a local socket, and the server draws the job's secret at random. So
 * the token that reaches the server need not be secret. */
static void make_local(struct tutti_bootstrap_handle *handle)
{
    uid_t user = geteuid();
    struct tutti_token name =
        tutti_token_sign(&handle->token, &handle->address, sizeof handle->address);
    name = tutti_token_sign(&name, &user, sizeof user);
    handle->address = (struct tutti_address){.family = AF_UNIX};
    handle->port_taken = false;
    memcpy(handle->address.bytes, &name, sizeof name);
}

static void add_secret(struct tutti_bootstrap_handle *handle, struct tutti_token secret)
{
    handle->token = tutti_token_sign(&secret, &handle->token, sizeof handle->token);
}

/* A name that merely resolves to a loopback address does not show that all ranks are on this host:
 * Debian gives a host's own name one. */
static enum tutti_status resolve(const struct tutti_launcher_job *job,
                                 const struct tutti_settings *settings,
                                 struct tutti_address *address, bool *local,
                                 struct tutti_error *err)
{
    bool literal = tutti_address_parse(job->host, address);
    enum tutti_status status =
        tutti_address_resolve(job->host, tutti_interface_family(settings), address, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "MASTER_ADDR, or the launcher's first host");
    *local = tutti_address_is_loopback(address) && !job->on_several_hosts &&
             (literal || strcasecmp(job->host, "localhost") == 0);
    return status;
}

static enum tutti_status ask_exchange(const struct tutti_launcher_job *job,
                                      const struct tutti_settings *settings,
                                      struct tutti_bootstrap_handle *handle,
                                      struct tutti_token *seed, struct tutti_error *err)
{
    struct tutti_token secret;
    if (!job->exchange)
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "the launcher has no exchange");
    struct tutti_addresses addresses;
    TUTTI_TRY(tutti_exchange_share(job->exchange, job->rank, settings, &addresses, &secret, err));
    handle->address = addresses.at[0];
    if (!job->host_given)
        memcpy(handle->alternatives, addresses.at + 1, sizeof handle->alternatives);
    add_secret(handle, secret);
    *seed = secret;
    return TUTTI_OK;
}

/* `err` says why there is no exchange. */
static enum tutti_status do_without_exchange(const struct tutti_launcher_job *job,
                                             const struct tutti_settings *settings,
                                             struct tutti_bootstrap_handle *handle, bool *local,
                                             struct tutti_error *err)
{
    struct tutti_token secret;
    if (!*job->host) {
        tutti_error_prefix(err, "nothing says where rank 0 is, so set MASTER_ADDR to its host, and "
                                "MASTER_PORT to a port that no other job has");
        return TUTTI_ERR_INPUT;
    }
    if (job->rank == 0)
        tutti_log(settings, TUTTI_LOG_INFO, "bootstrapping through %s: %s", job->host,
                  err->message);
    TUTTI_TRY(resolve(job, settings, &handle->address, local, err));
    if (settings->token || *local || job->identity_is_secret)
        return TUTTI_OK;
    TUTTI_TRY(tutti_user_token_read(&secret, err));
    add_secret(handle, secret);
    handle->label = derive(&job->identity, "label");
    return TUTTI_OK;
}

enum tutti_status tutti_bootstrap_locate(const struct tutti_launcher_job *job,
                                         const struct tutti_settings *settings,
                                         struct tutti_bootstrap_handle *handle, bool *local,
                                         struct tutti_error *err)
{
    *handle = (struct tutti_bootstrap_handle){
        .token = job->identity, .launched = true, .port_taken = job->port_taken};
    if (settings->token)
        add_secret(handle, tutti_token_from_text(settings->token));
    *local = job->on_one_host;
    if (*local) {
        make_local(handle);
        return TUTTI_OK;
    }
    struct tutti_token seed = job->identity;
    enum tutti_status status = ask_exchange(job, settings, handle, &seed, err);
    if (status == TUTTI_ERR_UNSUPPORTED)
        status = do_without_exchange(job, settings, handle, local, err);
    else if (status == TUTTI_OK && job->host_given)
        status = resolve(job, settings, &handle->address, local, err);
    TUTTI_TRY(status);
    handle->address.port =
        job->port ? job->port : FIRST_DERIVED_PORT + derive(&seed, "port").words[0] % DERIVED_PORTS;
    for (int i = 0; i < TUTTI_MOST_ADDRESSES - 1; i++)
        handle->alternatives[i].port = handle->address.port;
    if (*local && !settings->token) {
        handle->given = handle->address;
        make_local(handle);
    }
    return TUTTI_OK;
}

/* Others may know this host by an address that it does not know itself, or that it maps to its
 * loopback interface. Only then does it listen on all of them. */
enum tutti_status tutti_bootstrap_start_server(struct tutti_bootstrap_handle handle, bool local,
                                               struct tutti_bootstrap_server **server,
                                               struct tutti_error *err)
{
    *server = NULL;
    if (local || !tutti_address_is_loopback(&handle.address)) {
        enum tutti_status status = tutti_server_open(&handle, server, err);
        if (status == TUTTI_ERR_SYSTEM && errno == EADDRINUSE && handle.address.family == AF_UNIX)
            return TUTTI_OK;
        if (status == TUTTI_OK || local)
            return status;
    }
    memset(handle.address.bytes, 0, sizeof handle.address.bytes);
    return tutti_server_open(&handle, server, err);
}
