#include "runtime/wiring/wiring.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <strings.h>

#include "ir/json.h"
#include "runtime/wiring/findings.h"
#include "support/array.h"
#include "support/standard_streams.h"
#include "topologies/shape/shape.h"
#include "topologies/source_options.h"

struct tutti_comm_wiring {
    const struct tutti_comm *comm;
    struct tutti_findings *findings; /* NULL if nothing is known */
    bool is_split;
    pthread_mutex_t lock; /* for the next two */
    bool is_built;
    struct tutti_topology *topology;
};

void tutti_findings_warn(const struct tutti_comm *comm, atomic_flag *given, const char *format, ...)
{
    if (comm->control->endpoint != 0 || atomic_flag_test_and_set(given))
        return;
    struct tutti_error warning;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning.message, sizeof warning.message, format, arguments);
    va_end(arguments);
    tutti_log(comm->control->settings, TUTTI_LOG_WARN, "%s", warning.message);
}

static void release(struct tutti_findings *findings)
{
    if (!findings || atomic_fetch_sub(&findings->references, 1) > 1)
        return;
    tutti_topology_release(findings->named);
    tutti_survey_clear(&findings->survey);
    free(findings->dead_nics);
    free(findings->members);
    free(findings);
}

enum tutti_status tutti_comm_wiring_create(struct tutti_comm *comm, struct tutti_error *err)
{
    comm->wiring = malloc(sizeof *comm->wiring);
    if (!comm->wiring)
        return tutti_comm_fail(comm, tutti_fail_memory(err, "for a communicator"), err);
    *comm->wiring = (struct tutti_comm_wiring){.comm = comm, .lock = PTHREAD_MUTEX_INITIALIZER};
    return TUTTI_OK;
}

void tutti_comm_wiring_destroy(struct tutti_comm_wiring *wiring)
{
    if (!wiring)
        return;
    tutti_topology_release(wiring->topology);
    release(wiring->findings);
    free(wiring);
}

/* The search starts at `*hint`, since members mostly keep their order. */
static int place_of(const struct tutti_findings *findings, const struct tutti_identity *identity,
                    int *hint)
{
    while (findings->members[*hint].machine != identity->machine ||
           findings->members[*hint].local_rank != identity->local_rank)
        *hint = (*hint + 1) % findings->member_count;
    return findings->members[*hint].place;
}

static enum tutti_status create_findings(struct tutti_comm *comm, struct tutti_error *err)
{
    int ranks = comm->control->ranks;
    struct tutti_findings *findings = comm->wiring->findings = calloc(1, sizeof *findings);
    if (findings) {
        atomic_init(&findings->references, 1);
        findings->member_count = ranks;
        findings->members = tutti_array_create(ranks, sizeof *findings->members);
    }
    if (!findings || !findings->members)
        return tutti_fail_memory(err, "for a communicator");
    for (int rank = 0; rank < ranks; rank++)
        findings->members[rank] = (struct tutti_placed_rank){
            comm->identities[rank].machine, comm->identities[rank].local_rank, rank};
    return TUTTI_OK;
}

static bool names(const struct tutti_settings *settings, const char *word)
{
    char source[PATH_MAX];
    return !*tutti_source_line_split(settings->topology ? settings->topology : "", source) &&
           strcasecmp(source, word) == 0;
}

/* Ranks that share memory use no wiring that could be discovered, and emulated links are hidden. */
static bool is_worth_discovering(const struct tutti_comm *comm)
{
    return !comm->control->settings->socket_map &&
           (comm->device == TUTTI_DEVICE_CUDA || !comm->executor->shares_memory);
}

/* A shrunk communicator's ranks keep their places in a named topology, though hosts have left. */
static enum tutti_status find_afresh(struct tutti_comm *comm, const struct tutti_findings *earlier,
                                     struct tutti_error *err)
{
    const struct tutti_settings *settings = comm->control->settings;
    bool is_named = !names(settings, "") && !names(settings, "local");
    if (comm->control->ranks < 2 || names(settings, "none") ||
        (!is_named && !is_worth_discovering(comm)))
        return TUTTI_OK;
    TUTTI_TRY(tutti_comm_fail(comm, create_findings(comm, err), err));
    struct tutti_findings *findings = comm->wiring->findings;
    if (earlier && earlier->named) {
        findings->named = tutti_topology_retain(earlier->named);
        for (int rank = 0, hint = 0; rank < findings->member_count; rank++)
            findings->members[rank].place = place_of(earlier, &comm->identities[rank], &hint);
    } else if (is_named && !comm->is_shrunk) {
        TUTTI_TRY(tutti_findings_read_named(comm, findings, err));
    }
    if (findings->named)
        return tutti_findings_check_named_nics(comm, findings, err);
    if (is_worth_discovering(comm))
        TUTTI_TRY(tutti_comm_survey(comm, comm->ops == &tutti_cuda_executor, &findings->survey,
                                    NULL, err));
    if (findings->survey.rank_count == 0) {
        release(findings);
        comm->wiring->findings = NULL;
    }
    return TUTTI_OK;
}

/* A program often makes a communicator of all its ranks and then smaller ones, which must not
 * replace its file. */
static void dump(struct tutti_comm *comm)
{
    static atomic_int largest;
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    const struct tutti_control *control = comm->control;
    if (!comm->is_shrunk && control->ranks < largest)
        return;
    largest = control->ranks;
    if (control->endpoint != 0)
        return;
    const struct tutti_topology *topology;
    struct tutti_error error = {"nothing is known of these ranks' wiring"};
    const char *path = control->settings->topology_dump;
    if (tutti_comm_wiring_topology(comm->wiring, &topology, &error) != TUTTI_OK || !topology ||
        TUTTI_ABOVE_STANDARD_STREAMS(tutti_topology_save(topology, path, &error)) != TUTTI_OK)
        tutti_findings_warn(comm, &warned, "TUTTI_TOPOLOGY_DUMP: %s", error.message);
}

enum tutti_status tutti_comm_wiring_find(struct tutti_comm *comm, const struct tutti_comm *parent,
                                         struct tutti_error *err)
{
    struct tutti_findings *earlier = parent && parent->wiring ? parent->wiring->findings : NULL;
    comm->wiring->is_split = parent && !comm->is_shrunk;
    if (comm->wiring->is_split) {
        if (earlier && comm->control->ranks > 1) {
            atomic_fetch_add(&earlier->references, 1);
            comm->wiring->findings = earlier;
        }
        return TUTTI_OK;
    }
    TUTTI_TRY(find_afresh(comm, earlier, err));
    if (comm->control->settings->topology_dump)
        dump(comm);
    return TUTTI_OK;
}

bool tutti_comm_wiring_may_be_known(const struct tutti_comm_wiring *wiring)
{
    return wiring && wiring->findings;
}

static enum tutti_status select_named(const struct tutti_findings *findings, const int *places,
                                      int count, struct tutti_topology **out,
                                      struct tutti_error *err)
{
    struct tutti_topology *whole = NULL, *part = NULL;
    if (findings->dead_nics)
        TUTTI_TRY(tutti_topology_remove(findings->named, findings->dead_nics, &whole, err));
    else
        whole = tutti_topology_retain(findings->named);
    bool is_whole = count == whole->rank_count;
    for (int rank = 0; rank < count; rank++)
        is_whole &= places[rank] == rank;
    enum tutti_status status = TUTTI_OK;
    if (is_whole)
        part = tutti_topology_retain(whole);
    else
        status = tutti_topology_keep_ranks(whole, places, count, &part, err);
    if (status == TUTTI_OK)
        status = tutti_topology_check_joined(part, err);
    if (status == TUTTI_OK)
        *out = tutti_topology_retain(part);
    tutti_topology_release(part);
    tutti_topology_release(whole);
    return status;
}

static enum tutti_status build(struct tutti_comm_wiring *wiring, struct tutti_error *err)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    const struct tutti_comm *comm = wiring->comm;
    const struct tutti_findings *findings = wiring->findings;
    int count = comm->control->ranks, *places = tutti_array_create(count, sizeof *places);
    if (!places)
        return tutti_fail_memory(err, "placing the ranks");
    for (int rank = 0, hint = 0; rank < count; rank++)
        places[rank] = place_of(findings, &comm->identities[rank], &hint);
    struct tutti_error reason;
    enum tutti_status status =
        findings->named
            ? select_named(findings, places, count, &wiring->topology, &reason)
            : tutti_survey_topology(&findings->survey, places, count, &wiring->topology, &reason);
    free(places);
    if (status == TUTTI_ERR_NO_MEMORY)
        return tutti_fail(err, status, "%s", reason.message);
    /* It is no fault that a split's ranks are joined only through others. */
    if (status == TUTTI_ERR_SYSTEM || (status == TUTTI_ERR_INPUT && !wiring->is_split))
        tutti_findings_warn(comm, &warned, "the wiring is unknown: %s", reason.message);
    else if (status != TUTTI_OK && comm->control->endpoint == 0)
        tutti_log(comm->control->settings, TUTTI_LOG_INFO, "the wiring is unknown: %s",
                  reason.message);
    wiring->is_built = true;
    return TUTTI_OK;
}

enum tutti_status tutti_comm_wiring_topology(struct tutti_comm_wiring *wiring,
                                             const struct tutti_topology **topology,
                                             struct tutti_error *err)
{
    *topology = NULL;
    if (!tutti_comm_wiring_may_be_known(wiring))
        return TUTTI_OK;
    pthread_mutex_lock(&wiring->lock);
    enum tutti_status status = wiring->is_built ? TUTTI_OK : build(wiring, err);
    *topology = wiring->topology;
    pthread_mutex_unlock(&wiring->lock);
    return status;
}
