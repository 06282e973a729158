#include "runtime/bootstrap/launcher.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "runtime/control/control.h"
#include "runtime/identity.h"
#include "support/array.h"

#define OPEN_MPI_4_KEY "OMPI_MCA_orte_precondition_transports"

enum kind { BY_HAND, OPEN_MPI, PMI, SLURM };

struct launcher {
    enum kind kind;
    const char *rank, *size;
    const char *local_size;  /* the ranks on this host */
    const char *identity[3]; /* equal within a job */
    tutti_broadcaster *exchange;
};

/* Innermost first: srun may start mpirun, and either may start torchrun. */
static const struct launcher launchers[] = {
    {BY_HAND, "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", {"TORCHELASTIC_RUN_ID"}, NULL},
    {OPEN_MPI,
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", OPEN_MPI_4_KEY},
     tutti_pmix_broadcast},
    {PMI,
     "PMI_RANK",
     "PMI_SIZE",
     "MPI_LOCALNRANKS",
     {"PMI_JOBID", "SLURM_JOB_ID", "SLURM_STEP_ID"},
     tutti_hydra_broadcast},
    {SLURM,
     "SLURM_PROCID",
     "SLURM_STEP_NUM_TASKS",
     NULL,
     {"SLURM_JOB_ID", "SLURM_STEP_ID"},
     tutti_pmix_broadcast},
    {SLURM,
     "SLURM_PROCID",
     "SLURM_NTASKS",
     NULL,
     {"SLURM_JOB_ID", "SLURM_STEP_ID"},
     tutti_pmix_broadcast},
};

static enum tutti_status read_number(const char *name, long least, long most, int *number,
                                     struct tutti_error *err)
{
    const char *text = tutti_environment(name);
    char *end;
    long value = strtol(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || value < least || value > most)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s=%s: expected a whole number from %ld to %ld",
                          name, text, least, most);
    *number = (int)value;
    return TUTTI_OK;
}

static bool equals(const char *name, const char *value)
{
    const char *text = name ? tutti_environment(name) : NULL;
    return text && value && strcasecmp(text, value) == 0;
}

bool tutti_slurm_first_host(const char *list, char *host, size_t size)
{
    size_t length = 0;
    while (*list && *list != ',') {
        bool range = *list == '[';
        list += range;
        size_t run = range ? strspn(list, "0123456789") : strcspn(list, "[,");
        if (run == 0 || run >= size - length || (range && !strchr(list, ']')))
            return false;
        memcpy(host + length, list, run);
        length += run;
        list = range ? strchr(list, ']') + 1 : list + run;
    }
    host[length] = '\0';
    return length > 0;
}

/* Open MPI 4 names mpirun's own host, as in "123.0;tcp://10.0.0.1,172.17.0.1:4000". That is where
 * it puts rank 0, unless its host list says otherwise. */
static void mpirun_host(char *host, size_t size)
{
    const char *uri = tutti_environment("OMPI_MCA_orte_hnp_uri");
    const char *addresses = uri ? strstr(uri, "tcp://") : NULL;
    if (!addresses)
        return;
    addresses += strlen("tcp://");
    snprintf(host, size, "%.*s", (int)strcspn(addresses, ",:"), addresses);
}

/* Says whether the variable is set. */
static bool add_to_identity(struct tutti_launcher_job *job, const char *name)
{
    const char *text = name ? tutti_environment(name) : NULL;
    job->identity = tutti_token_sign(&job->identity, text, text ? strlen(text) : 0);
    return text;
}

/* For when there is no exchange. Under Open MPI 5 Slurm's list is that of the daemons, which leaves
 * out mpirun's own host. */
static enum tutti_status find_host(const struct launcher *launcher, struct tutti_launcher_job *job,
                                   struct tutti_error *err)
{
    static const char *const node_lists[] = {"SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST",
                                             "SLURM_NODELIST"};
    const char *master = tutti_environment("MASTER_ADDR");
    if (master && strlen(master) >= sizeof job->host)
        return tutti_fail(err, TUTTI_ERR_INPUT, "MASTER_ADDR is too long for a host's name");
    job->host_given = master;
    if (master)
        snprintf(job->host, sizeof job->host, "%s", master);
    else if (launcher->kind == OPEN_MPI)
        mpirun_host(job->host, sizeof job->host);
    for (size_t i = 0; !master && launcher->kind != OPEN_MPI && i < TUTTI_LENGTH(node_lists); i++) {
        const char *list = tutti_environment(node_lists[i]);
        if (!list)
            continue;
        add_to_identity(job, "SLURM_JOB_ID");
        add_to_identity(job, "SLURM_STEP_ID");
        return tutti_slurm_first_host(list, job->host, sizeof job->host)
                   ? TUTTI_OK
                   : tutti_fail(err, TUTTI_ERR_INPUT, "%s=%s: not a list of hosts", node_lists[i],
                                list);
    }
    return TUTTI_OK;
}

/* A job on one host never uses the exchange, since a launcher then expects its ranks to end as MPI
 * programs do. It needs an identity that no other job on the host has. */
static void identify(const struct launcher *launcher, const struct tutti_settings *settings,
                     struct tutti_launcher_job *job)
{
    bool is_named = false;
    for (size_t i = 0; i < TUTTI_LENGTH(launcher->identity); i++)
        is_named |= add_to_identity(job, launcher->identity[i]);
    bool knows_hosts = launcher->local_size && tutti_environment(launcher->local_size);
    bool is_local = knows_hosts
                        ? equals(launcher->local_size, tutti_environment(launcher->size))
                        : launcher->kind != BY_HAND && launcher->kind != OPEN_MPI &&
                              (equals("SLURM_STEP_NUM_NODES", "1") || equals("SLURM_NNODES", "1"));
    job->on_several_hosts = knows_hosts && !is_local;
    if (is_local && launcher->kind == OPEN_MPI)
        add_to_identity(job, "PMIX_SERVER_URI2"); /* its port is this mpirun's alone */
    /* Hydra names no job, and Slurm's numbers may be those of a step that runs several. */
    if (is_local && knows_hosts && launcher->kind == PMI) {
        uint64_t proxy[] = {tutti_hydra_proxy(), tutti_pid_space_id()};
        is_named = proxy[0];
        if (is_named)
            job->identity = tutti_token_sign(&job->identity, proxy, sizeof proxy);
    }
    bool is_told_apart = launcher->kind == BY_HAND && (job->port || settings->token);
    /* torchrun always sets it. Otherwise it may join containers with networks of their own. */
    bool is_directed = launcher->kind != BY_HAND && tutti_environment("MASTER_ADDR");
    job->on_one_host = job->size == 1 || (is_local && !is_directed && (is_named || is_told_apart));
    job->exchange = is_local && is_directed ? NULL : launcher->exchange;
}

/* Scripts often copy the launcher's rank and size into RANK and WORLD_SIZE. With no MASTER_ADDR,
 * only that launcher knows where rank 0 is. */
static const struct launcher *find_original(const struct launcher *copy)
{
    for (const struct launcher *at = copy + 1; at < launchers + TUTTI_LENGTH(launchers); at++)
        if (equals(at->rank, tutti_environment(copy->rank)) &&
            equals(at->size, tutti_environment(copy->size)))
            return at;
    return copy;
}

static enum tutti_status find_launcher(const struct launcher **out, struct tutti_error *err)
{
    const struct launcher *partial = NULL;
    for (size_t i = 0; i < TUTTI_LENGTH(launchers); i++) {
        *out = &launchers[i];
        bool rank = tutti_environment(launchers[i].rank);
        bool size = tutti_environment(launchers[i].size);
        if (rank && size && launchers[i].kind == BY_HAND && !tutti_environment("MASTER_ADDR"))
            *out = find_original(*out);
        if (rank && size)
            return TUTTI_OK;
        if ((rank || size) && !partial)
            partial = *out;
    }
    if (partial)
        return tutti_fail(err, TUTTI_ERR_INPUT, "only one of %s and %s is set", partial->rank,
                          partial->size);
    return tutti_fail(err, TUTTI_ERR_INPUT,
                      "no launcher found: start the job with mpirun, srun or torchrun, or set "
                      "RANK, WORLD_SIZE, MASTER_ADDR and MASTER_PORT");
}

bool tutti_launcher_is_present(void)
{
    for (size_t i = 0; i < TUTTI_LENGTH(launchers); i++)
        if (tutti_environment(launchers[i].rank) || tutti_environment(launchers[i].size))
            return true;
    return false;
}

enum tutti_status tutti_launcher_read_job(const struct tutti_settings *settings,
                                          struct tutti_launcher_job *job, struct tutti_error *err)
{
    const struct launcher *launcher;
    int port = 0;
    *job = (struct tutti_launcher_job){0};
    TUTTI_TRY(find_launcher(&launcher, err));
    TUTTI_TRY(read_number(launcher->size, 1, TUTTI_MAX_ENDPOINTS, &job->size, err));
    TUTTI_TRY(read_number(launcher->rank, 0, job->size - 1, &job->rank, err));
    if (tutti_environment("MASTER_PORT"))
        TUTTI_TRY(read_number("MASTER_PORT", 1, UINT16_MAX, &port, err));
    job->port = (uint16_t)port;
    job->port_taken = equals("TORCHELASTIC_USE_AGENT_STORE", "true");
    job->identity_is_secret = launcher->kind == OPEN_MPI && tutti_environment(OPEN_MPI_4_KEY);
    job->identity = tutti_token_sign(&job->identity, &port, sizeof port);
    identify(launcher, settings, job);
    return job->on_one_host ? TUTTI_OK : find_host(launcher, job, err);
}
