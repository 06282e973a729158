/* The public functions that make a communicator. */
#include "runtime/comm/comm.h"
#include "runtime/comm/self_check.h"
#include "runtime/wiring/wiring.h"

static enum tutti_status check_place(struct tutti_comm **out, struct tutti_error *err)
{
    return out ? TUTTI_OK
               : tutti_fail(err, TUTTI_ERR_INPUT, "there is nowhere to put the communicator");
}

enum tutti_status tutti_comm_initialize(struct tutti_comm *comm, const struct tutti_comm *parent,
                                        struct tutti_error *err)
{
    TUTTI_TRY(tutti_comm_wiring_create(comm, err));
    TUTTI_TRY(tutti_comm_add_executor(comm, parent, err));
    TUTTI_TRY(tutti_comm_wiring_find(comm, parent, err));
    /* One rank's failure must fail the creation on all. Finding a wiring has waited for them. */
    if (!parent && !tutti_comm_wiring_may_be_known(comm->wiring))
        TUTTI_TRY(tutti_control_barrier(comm->control, err));
    return tutti_comm_self_check(comm, err);
}

/* `status` is that of the bootstrap. Sets `*out` on success, and otherwise destroys `comm`. */
static enum tutti_result complete(struct tutti_comm *comm, const struct tutti_comm *parent,
                                  enum tutti_status status, struct tutti_comm **out)
{
    struct tutti_error *err = tutti_thread_error();
    if (status == TUTTI_OK && comm)
        status = tutti_comm_initialize(comm, parent, err);
    if (status == TUTTI_OK)
        *out = comm;
    else
        tutti_comm_destroy(comm);
    return tutti_result_of(status);
}

static enum tutti_status check_config(const struct tutti_config *config, struct tutti_error *err)
{
    TUTTI_TRY(tutti_check_struct_size(config, sizeof *config, "config",
                                      "did not start from TUTTI_CONFIG_INIT", err));
    if (config->device != TUTTI_DEVICE_HOST && config->device != TUTTI_DEVICE_CUDA)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%d is not a kind of device", (int)config->device);
    return TUTTI_OK;
}

enum tutti_result tutti_comm_create_with(const struct tutti_config *config,
                                         const struct tutti_executor_ops *ops,
                                         struct tutti_comm **out)
{
    static const struct tutti_config defaults = TUTTI_CONFIG_INIT;
    struct tutti_error *err = tutti_thread_error();
    struct tutti_comm *comm = NULL;
    config = config ? config : &defaults;
    enum tutti_status status = check_place(out, err);
    if (status == TUTTI_OK)
        status = check_config(config, err);
    if (status == TUTTI_OK)
        status = tutti_comm_bootstrap_with(config, ops, &comm, err);
    return complete(comm, NULL, status, out);
}

enum tutti_result tutti_comm_create(const struct tutti_config *config, struct tutti_comm **comm)
{
    return tutti_comm_create_with(config, NULL, comm);
}

enum tutti_result tutti_comm_split(struct tutti_comm *parent, int color, int key,
                                   struct tutti_comm **out)
{
    struct tutti_error *err = tutti_thread_error();
    struct tutti_comm *comm = NULL;
    enum tutti_status status = check_place(out, err);
    if (status == TUTTI_OK)
        status = tutti_comm_require_rank(parent, err);
    if (status == TUTTI_OK)
        status = tutti_agents_command(parent, TUTTI_AGENT_SPLIT, NULL, err);
    if (status == TUTTI_OK)
        status =
            tutti_comm_bootstrap_split(parent, color, key, parent->control->settings, &comm, err);
    return complete(comm, parent, status, out);
}

enum tutti_result tutti_comm_shrink(struct tutti_comm *parent, const int *excluded, int count,
                                    struct tutti_comm **out)
{
    struct tutti_error *err = tutti_thread_error();
    struct tutti_comm *comm = NULL;
    enum tutti_status status = check_place(out, err);
    if (status == TUTTI_OK)
        status = parent ? tutti_comm_bootstrap_shrink(parent, excluded, count, &comm, err)
                        : tutti_comm_require_usable(parent, err);
    return complete(comm, parent, status, out);
}
