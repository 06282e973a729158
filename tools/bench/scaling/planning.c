/* One rank's planning with no files: it builds the classics, chooses one and lowers it. Nothing is
 * connected, so the other ranks need not exist. */
#include <stdio.h>

#include "runtime/select/selector.h"
#include "support/array.h"
#include "support/json.h"
#include "support/random.h"
#include "tools/bench/scaling/measure.h"

enum { HOST_RANKS = 8, MESSAGE_BYTES = 1 << 30, FRAME_BYTES = 256 << 10, SIZES = 3 };

static const struct machine {
    const char *name;
    enum tutti_device device;
    bool is_uneven; /* and its ranks are shuffled */
    bool is_invariant;
} MACHINES[] = {{"GPUs", TUTTI_DEVICE_CUDA, false, false},
                {"uneven GPUs", TUTTI_DEVICE_CUDA, true, false},
                {"CPUs", TUTTI_DEVICE_HOST, false, false},
                {"uneven CPUs", TUTTI_DEVICE_HOST, true, false},
                {"invariant", TUTTI_DEVICE_CUDA, true, true}};

struct job {
    struct tutti_rank_set rank_set;
    enum tutti_device device;
    enum tutti_collective collective;
    bool is_invariant;
    char chosen[32];
};

static void place_ranks(struct tutti_identity *identities, int ranks, bool is_uneven)
{
    struct tutti_random random = {1};
    for (int rank = 0, host = 0, index = 0; rank < ranks; rank++) {
        int other = is_uneven ? (int)tutti_random_below(&random, rank + 1) : rank;
        identities[rank] = identities[other];
        identities[other] = (struct tutti_identity){.machine = host, .index = index++};
        if (index == HOST_RANKS - (is_uneven && host % 3 == 0) &&
            (!is_uneven || ranks - rank > HOST_RANKS)) {
            host++;
            index = 0;
        }
    }
}

static enum tutti_status plan(void *subject, struct tutti_error *err)
{
    struct job *job = subject;
    struct tutti_settings settings = {.invariant = job->is_invariant};
    struct tutti_selector selector = {job->rank_set, job->device, &settings, .quiet = true};
    struct tutti_signature call = {
        .count =
            MESSAGE_BYTES / tutti_collective_message_blocks(job->collective, job->rank_set.ranks),
        .kind = job->collective,
        .type = TUTTI_UINT8};
    struct tutti_choice choice;
    struct tutti_program *program = NULL;
    enum tutti_status status = tutti_selector_choose(&selector, &call, &choice, err);
    if (status == TUTTI_OK) {
        struct tutti_lowering lowering = {.frame_bytes = FRAME_BYTES};
        snprintf(job->chosen, sizeof job->chosen, "%s", choice.candidate->entry->name);
        status = tutti_selector_lower(&selector, choice.candidate, lowering, 0, &program, err);
    }
    tutti_program_destroy(program);
    tutti_selector_clear(&selector);
    return status;
}

static enum tutti_status report(const struct tutti_invocation *call, const struct machine *machine,
                                struct job *job, struct tutti_error *err)
{
    struct tutti_bench_use use;
    TUTTI_TRY(tutti_bench_measure(plan, job, &use, err));
    const char *collective = tutti_collective_name(job->collective);
    int ranks = job->rank_set.ranks;
    if (call->json)
        return tutti_cli_print_json(json_pack("{ss ss si ss sf so}", "machine", machine->name,
                                              "collective", collective, "ranks", ranks, "algorithm",
                                              job->chosen, "cpu_s", use.seconds, "peak_bytes",
                                              tutti_json_number(use.bytes)),
                                    err);
    printf("%-12s %-14s %6d %-17s %8.1f %8.2f %8.1f\n", machine->name, collective, ranks,
           job->chosen, 1e3 * use.seconds, 1e6 * use.seconds / ranks, use.bytes / (1 << 20));
    return TUTTI_OK;
}

static enum tutti_status report_all(const struct tutti_invocation *call,
                                    struct tutti_identity *identities, int most,
                                    struct tutti_error *err)
{
    for (const struct machine *at = MACHINES; at < MACHINES + TUTTI_LENGTH(MACHINES); at++)
        for (int collective = 0; collective < TUTTI_COLLECTIVE_COUNT; collective++)
            for (int size = 0, divisor = 100; size < SIZES; size++, divisor /= 10) {
                struct job job = {.rank_set = {identities, .ranks = TUTTI_MAX(most / divisor, 1)},
                                  .device = at->device,
                                  .collective = collective,
                                  .is_invariant = at->is_invariant};
                place_ranks(identities, job.rank_set.ranks, at->is_uneven);
                TUTTI_TRY(report(call, at, &job, err));
            }
    return TUTTI_OK;
}

enum tutti_status tutti_bench_planning(const struct tutti_invocation *call, int ranks,
                                       struct tutti_error *err)
{
    struct tutti_identity *identities = tutti_array_create(ranks, sizeof *identities);
    if (!identities)
        return tutti_fail_memory(err, "describing a job");
    if (!call->json)
        printf("%-12s %-14s %6s %-17s %8s %8s %8s\n", "machine", "collective", "ranks", "algorithm",
               "CPU ms", "us/rank", "peak MiB");
    enum tutti_status status = report_all(call, identities, ranks, err);
    free(identities);
    return status;
}
