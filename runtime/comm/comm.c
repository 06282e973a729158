/* A communicator's life: its bootstrap, the creation of its executor, and its destruction. */
#include "runtime/comm/comm.h"

#include <stdio.h>
#include <unistd.h>

#include "runtime/bootstrap/bootstrap.h"
#include "runtime/comm/exchange.h"
#include "runtime/comm/scheduler.h"
#include "runtime/identity.h"
#include "runtime/wiring/wiring.h"
#include "support/array.h"
#include "support/random.h"
#include "support/standard_streams.h"

/* What the endpoints exchange right after the bootstrap. */
struct rank_info {
    struct tutti_identity identity;
    struct tutti_settings_digest settings;
    uint32_t names_algorithms;
};

const char *tutti_version(void)
{
    return TUTTI_VERSION;
}

enum tutti_result tutti_unique_id_create_with(const char *const *overrides,
                                              struct tutti_unique_id *id)
{
    struct tutti_error *err = tutti_thread_error();
    if (!id)
        return tutti_result_of(tutti_fail(err, TUTTI_ERR_INPUT, "the unique id is NULL"));
    struct tutti_settings settings;
    enum tutti_status status = tutti_settings_read(overrides, &settings, err);
    if (status == TUTTI_OK)
        status = tutti_bootstrap_create_id(&settings, id, err);
    tutti_settings_release(&settings);
    return tutti_result_of(status);
}

enum tutti_result tutti_unique_id_create(struct tutti_unique_id *id)
{
    return tutti_unique_id_create_with(NULL, id);
}

void tutti_comm_destroy(struct tutti_comm *comm)
{
    if (!comm)
        return;
    tutti_group_withdraw(comm);
    tutti_scheduler_close(comm->scheduler);
    if (comm->executor)
        comm->executor->ops->destroy(comm->executor);
    tutti_exchanger_destroy(comm->exchanger);
    tutti_planner_clear(&comm->planner);
    tutti_comm_wiring_destroy(comm->wiring);
    tutti_control_destroy(comm->control);
    tutti_batch_release(&comm->batch);
    free(comm->spans);
    free(comm->identities);
    free(comm->premul_ops);
    free(comm);
}

static void identify_host(const struct tutti_settings *settings, struct tutti_identity *identity)
{
    identity->process = tutti_process_id();
    if (settings->host) {
        snprintf(identity->host, sizeof identity->host, "%s", settings->host);
        identity->machine = tutti_hash_text(0, settings->host);
    } else {
        gethostname(identity->host, sizeof identity->host - 1);
        identity->machine = tutti_machine_id();
    }
}

static enum tutti_status read_rank_infos(struct tutti_comm *comm, const struct rank_info *infos,
                                         struct tutti_error *err)
{
    for (int i = 0; i < comm->control->endpoints; i++) {
        const char *setting = tutti_settings_difference(&infos->settings, &infos[i].settings);
        if (setting)
            return tutti_fail(err, TUTTI_ERR_MISMATCH,
                              "ranks disagree on %s: rank %d differs from rank 0", setting, i);
        comm->names_algorithms |= infos[i].names_algorithms != 0;
        struct tutti_identity *identity = &comm->identities[i];
        *identity = infos[i].identity;
        identity->host[sizeof identity->host - 1] = identity->device[sizeof identity->device - 1] =
            0;
        int previous = i - 1;
        while (previous >= 0 && comm->identities[previous].machine != identity->machine)
            previous--;
        identity->local_rank = previous < 0 ? 0 : comm->identities[previous].local_rank + 1;
    }
    return TUTTI_OK;
}

static enum tutti_status exchange_identities(struct tutti_comm *comm, struct tutti_error *err)
{
    struct tutti_control *control = comm->control;
    struct rank_info mine;
    memset(&mine, 0, sizeof mine);
    mine.settings = tutti_settings_digest(control->settings);
    mine.names_algorithms = control->settings->algorithms || control->settings->algorithm;
    identify_host(control->settings, &mine.identity);
    TUTTI_TRY(tutti_comm_agree(
        comm,
        TUTTI_ABOVE_STANDARD_STREAMS(comm->ops->identify(&comm->device_index, &mine.identity, err)),
        comm->device, "device", err));

    struct rank_info *infos = tutti_array_create(control->endpoints, sizeof *infos);
    comm->identities = tutti_array_create(control->endpoints, sizeof *comm->identities);
    enum tutti_status status =
        infos && comm->identities ? tutti_control_allgather(control, &mine, infos, sizeof mine, err)
                                  : tutti_fail_memory(err, "exchanging identities");
    if (status == TUTTI_OK)
        status = read_rank_infos(comm, infos, err);
    free(infos);
    return tutti_comm_fail(comm, status, err);
}

static enum tutti_status add_executor_and_planner(struct tutti_comm *comm,
                                                  const struct tutti_comm *parent,
                                                  struct tutti_error *err)
{
    struct tutti_control *control = comm->control;
    struct tutti_executor_setup setup = {
        .control = control,
        .settings = control->settings,
        .identities = comm->identities,
        .endpoint = control->endpoint,
        .endpoints = control->endpoints,
        .ranks = control->ranks,
        .device_index = comm->device_index,
        .max_blocks = comm->max_blocks,
    };
    TUTTI_TRY(TUTTI_ABOVE_STANDARD_STREAMS(comm->ops->create(&setup, &comm->executor, err)));
    bool is_subset = parent && (parent->planner.selector.rank_set.is_subset ||
                                control->ranks < parent->control->ranks);
    comm->planner = (struct tutti_planner){
        .selector = {.rank_set = {comm->identities, control->ranks,
                                  control->endpoints - control->ranks, is_subset,
                                  comm->executor->peer_groups},
                     .device = comm->device,
                     .settings = control->settings,
                     .whole_sum_bytes = comm->executor->whole_sum_bytes,
                     .cores = comm->executor->shares_memory ? control->cores : 0,
                     .quiet = control->endpoint != 0,
                     .wiring = comm->wiring,
                     .shares_cores = control->oversubscribed},
        .executor = comm->executor,
        .endpoint = control->endpoint,
    };
    TUTTI_TRY(tutti_planner_init(&comm->planner, err));
    TUTTI_TRY(tutti_scheduler_create(comm, err));
    return parent ? tutti_selector_inherit(&comm->planner.selector, &parent->planner.selector, err)
                  : TUTTI_OK;
}

static enum tutti_status load_from_settings(struct tutti_comm *comm, struct tutti_error *err)
{
    const struct tutti_settings *settings = comm->control->settings;
    enum tutti_status status = tutti_comm_load_files(comm, settings->algorithms, err);
    if (status == TUTTI_ERR_INPUT || status == TUTTI_ERR_INVALID)
        tutti_error_prefix(err, "TUTTI_ALGORITHMS");
    TUTTI_TRY(status);
    return tutti_comm_force(comm, settings->algorithm, err);
}

enum tutti_status tutti_comm_add_executor(struct tutti_comm *comm, const struct tutti_comm *parent,
                                          struct tutti_error *err)
{
    TUTTI_TRY(tutti_comm_fail(comm, add_executor_and_planner(comm, parent, err), err));
    return parent || !comm->names_algorithms ? TUTTI_OK : load_from_settings(comm, err);
}

enum tutti_status tutti_comm_bootstrap_with(const struct tutti_config *config,
                                            const struct tutti_executor_ops *ops,
                                            struct tutti_comm **out, struct tutti_error *err)
{
    struct tutti_comm *comm = *out = calloc(1, sizeof *comm);
    if (!comm)
        return tutti_fail_memory(err, "for a communicator");
    if (!ops)
        ops = config->device == TUTTI_DEVICE_CUDA ? &tutti_cuda_executor : &tutti_host_executor;
    comm->ops = ops;
    comm->device = config->device;
    comm->device_index = config->device_index;

    struct tutti_settings settings;
    enum tutti_status status = tutti_settings_read(config->settings, &settings, err);
    settings.idle = config->idle;
    settings.log = config->log;
    settings.context = config->context;
    if (status == TUTTI_OK)
        status = tutti_bootstrap(config, &settings, &comm->control, err);
    tutti_settings_release(&settings);
    TUTTI_TRY(status);
    return exchange_identities(comm, err);
}

enum tutti_status tutti_comm_bootstrap(const struct tutti_config *config, struct tutti_comm **out,
                                       struct tutti_error *err)
{
    return tutti_comm_bootstrap_with(config, NULL, out, err);
}

/* `*members` gets room for all the parent's endpoints. */
static enum tutti_status create_child(struct tutti_comm *parent, struct tutti_comm **out,
                                      int **members, struct tutti_error *err)
{
    int count = parent->control->endpoints;
    struct tutti_comm *comm = *out = calloc(1, sizeof *comm);
    *members = tutti_array_create(count, sizeof **members);
    if (comm) {
        comm->ops = parent->ops;
        comm->device = parent->device;
        comm->device_index = parent->device_index;
        comm->max_blocks = parent->max_blocks;
        comm->identities = tutti_array_create(count, sizeof *comm->identities);
    }
    if (comm && comm->identities && *members)
        return TUTTI_OK;
    tutti_comm_fail(parent, tutti_fail_memory(err, "for a communicator"), err);
    return TUTTI_ERR_NO_MEMORY;
}

static void inherit_identities(struct tutti_comm *comm, const struct tutti_comm *parent,
                               const int *members)
{
    for (int i = 0; comm->control && i < comm->control->endpoints; i++)
        comm->identities[i] = parent->identities[members[i]];
}

enum tutti_status tutti_comm_bootstrap_split(struct tutti_comm *parent, int color, int key,
                                             const struct tutti_settings *settings,
                                             struct tutti_comm **out, struct tutti_error *err)
{
    int *members;
    enum tutti_status status = create_child(parent, out, &members, err);
    if (status == TUTTI_OK)
        status = tutti_control_split(parent->control, color, key, settings, members,
                                     &(*out)->control, err);
    if (status == TUTTI_OK)
        inherit_identities(*out, parent, members);
    free(members);
    if (color < 0) {
        tutti_comm_destroy(*out);
        *out = NULL;
    }
    return status;
}

/* Lists the ranks that are not excluded in `members`, which must start as zeros. */
static enum tutti_status list_survivors(const struct tutti_control *control, const int *excluded,
                                        int count, int *members, int *left, struct tutti_error *err)
{
    if (count < 0 || (count > 0 && !excluded))
        return tutti_fail(err, TUTTI_ERR_INPUT, "there is no list of %d ranks to exclude", count);
    if (control->endpoint >= control->ranks)
        return tutti_fail(err, TUTTI_ERR_INPUT, "an agent can only call tutti_comm_serve");
    for (int i = 0; i < count; i++) {
        if (excluded[i] < 0 || excluded[i] >= control->ranks)
            return tutti_fail(err, TUTTI_ERR_INPUT, "there is no rank %d among %d to exclude",
                              excluded[i], control->ranks);
        if (excluded[i] == control->endpoint)
            return tutti_fail(err, TUTTI_ERR_INPUT,
                              "rank %d is excluded, and so takes no part in shrinking",
                              excluded[i]);
        members[excluded[i]] = TUTTI_NONE;
    }
    *left = 0;
    for (int rank = 0; rank < control->ranks; rank++)
        if (members[rank] != TUTTI_NONE)
            members[(*left)++] = rank;
    return TUTTI_OK;
}

enum tutti_status tutti_comm_bootstrap_shrink(struct tutti_comm *parent, const int *excluded,
                                              int count, struct tutti_comm **out,
                                              struct tutti_error *err)
{
    int *members, left;
    enum tutti_status status = create_child(parent, out, &members, err);
    if (status == TUTTI_OK)
        status = list_survivors(parent->control, excluded, count, members, &left, err);
    if (status == TUTTI_OK)
        status = tutti_control_shrink(parent->control, members, left, &(*out)->control, err);
    if (status == TUTTI_OK) {
        inherit_identities(*out, parent, members);
        (*out)->is_shrunk = true;
    }
    free(members);
    return status;
}

int tutti_comm_rank(const struct tutti_comm *comm)
{
    return comm ? comm->control->endpoint : TUTTI_NONE;
}

int tutti_comm_size(const struct tutti_comm *comm)
{
    return comm ? comm->control->ranks : 0;
}
