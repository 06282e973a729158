/* tutti-bench-first-call: the time of a job's first call, and of communicators that are made, used
 * once and freed. */
#include <stdio.h>

#include "support/array.h"
#include "support/clock.h"
#include "support/median.h"
#include "tools/job/job.h"

enum { LIVES = 7, MOST_RANKS = 1024 };

struct settings {
    struct tutti_job job;
    int bytes;
};

struct timer {
    struct tutti_member *member;
    void *data;
    size_t count;
};

static enum tutti_status sum(const struct timer *timer, struct tutti_comm *comm,
                             struct tutti_error *err)
{
    TUTTI_TRY(
        tutti_job_status(tutti_allreduce(comm, timer->data, timer->data, timer->count, TUTTI_UINT8,
                                         TUTTI_SUM, tutti_member_stream(timer->member)),
                         err));
    return tutti_member_synchronize(timer->member, err);
}

static enum tutti_status sum_once_in_split(const struct timer *timer, struct tutti_error *err)
{
    struct tutti_comm *comm;
    TUTTI_TRY(tutti_job_status(tutti_comm_split(timer->member->comm, 0, 0, &comm), err));
    enum tutti_status status = sum(timer, comm, err);
    tutti_comm_destroy(comm);
    return status;
}

/* From a barrier until the last rank is done. */
static enum tutti_status measure(const struct timer *timer, bool splits, double *ms,
                                 struct tutti_error *err)
{
    double all[MOST_RANKS];
    TUTTI_TRY(tutti_member_barrier(timer->member, err));
    int64_t began_ns = tutti_clock_ns();
    TUTTI_TRY(splits ? sum_once_in_split(timer, err) : sum(timer, timer->member->comm, err));
    *ms = (double)(tutti_clock_ns() - began_ns) / TUTTI_NS_PER_MS;
    TUTTI_TRY(tutti_member_allgather(timer->member, ms, all, sizeof *ms, err));
    for (int rank = 0; rank < timer->member->ranks; rank++)
        *ms = TUTTI_MAX(*ms, all[rank]);
    return TUTTI_OK;
}

static enum tutti_status work(struct tutti_member *member, const void *context,
                              struct tutti_error *err)
{
    const struct settings *settings = context;
    struct timer timer = {member, .count = settings->bytes};
    double first_ms, lives_ms[LIVES];
    if (member->ranks > MOST_RANKS)
        return tutti_fail(err, TUTTI_ERR_INPUT, "more than the limit of %d ranks", MOST_RANKS);
    TUTTI_TRY(tutti_member_allocate(member, timer.count, &timer.data, err));
    enum tutti_status status = measure(&timer, false, &first_ms, err);
    for (int life = 0; status == TUTTI_OK && life < LIVES; life++)
        status = measure(&timer, true, &lives_ms[life], err);
    if (status == TUTTI_OK && member->rank == 0)
        printf("{\"first_ms\": %.2f, \"life_ms\": %.2f}\n", first_ms,
               tutti_median(lives_ms, LIVES));
    fflush(stdout);
    tutti_member_free(member, timer.data);
    return status;
}

static enum tutti_status run(struct tutti_invocation *call, struct tutti_error *err)
{
    const struct settings *settings = call->settings;
    return tutti_job_conclude(call, tutti_job_run(&settings->job, work, settings, err));
}

static const struct tutti_option flags[] = {
    {TUTTI_OPTION("bytes", "N", INT, struct settings, bytes, "of the allreduce"), .least = 1,
     .preset = "65536"},
    {0},
};

static const struct tutti_command command = {
    .name = "tutti-bench-first-call",
    .summary = "time a first call, and short-lived communicators",
    .description = "Prints the time of the job's first allreduce, and the median time to split off "
                   "a communicator, make one allreduce and free it.",
    .examples = {{"TUTTI_TOPOLOGY=dgx1 tutti-bench-first-call --ranks 8", "eight local ranks"}},
    .groups = {{"Call", flags, 0}, {"Job", tutti_job_options, 0}},
    .settings_bytes = sizeof(struct settings),
    .run = run,
};

int main(int argc, char **argv)
{
    return tutti_cli_main(&command, argc, argv);
}
