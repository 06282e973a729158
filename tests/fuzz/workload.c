/* PyTorch traces and NCCL logs. What is accepted must be calls on groups of the machine's ranks,
 * in sets whose groups have no rank in common. */
#include "synth/workload/nccl_log.h"
#include "synth/workload/sets.h"
#include "synth/workload/trace.h"
#include "tests/fuzz/fuzz.h"
#include "topologies/source.h"

#define RANKS 4

static void check_group(const struct tutti_subgroup *group)
{
    for (size_t i = 0; i < group->calls->use_count; i++) {
        const struct tutti_workload_use *use = &group->calls->uses[i];
        fuzz_expect(use->call.collective < TUTTI_COLLECTIVE_COUNT && use->call.bytes > 0 &&
                        use->call.root >= TUTTI_NONE && use->call.root < group->rank_count &&
                        use->per_step >= 0,
                    "an impossible call");
    }
}

static void check_sets(const struct tutti_workload *workload)
{
    struct tutti_error err = {""};
    struct tutti_subgroup whole = {.rank_count = RANKS};
    struct tutti_subgroups groups = {0};
    fuzz_require(tutti_workload_list_sets(workload, &whole, &groups, &err), &err);
    check_group(&whole);
    int sets[RANKS] = {0};
    for (size_t i = 0; i < groups.count; i++) {
        const struct tutti_subgroup *group = &groups.groups[i];
        check_group(group);
        for (int at = 0; at < group->rank_count; at++) {
            int rank = group->ranks[at];
            fuzz_expect(rank >= 0 && rank < RANKS && sets[rank] != group->set, "an impossible set");
            sets[rank] = group->set;
        }
    }
    tutti_subgroups_clear(&groups);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct tutti_topology *machine;
    struct tutti_error err = {""};
    if (!machine)
        fuzz_require(tutti_topology_open("nvlink4", NULL, &machine, &err), &err);
    const char *text = (const char *)data;
    struct tutti_workload workload = {.machine = machine};
    struct tutti_nccl_log log = {0};
    enum tutti_status status = tutti_trace_is_one(text, size)
                                   ? tutti_trace_read(text, size, &workload, &err)
                                   : tutti_nccl_log_read(&log, text, size, &err);
    if (status == TUTTI_OK)
        status = tutti_nccl_log_finish(&log, &workload, &err);
    if (fuzz_accepted(status, &err))
        check_sets(&workload);
    tutti_nccl_log_clear(&log);
    tutti_workload_clear(&workload);
    return 0;
}
