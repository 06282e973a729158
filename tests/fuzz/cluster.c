/* Slurm's topology.conf and the output of ibnetdiscover, with machines of several kinds. What is
 * read must save as a file that reads back. */
#include "support/array.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct tutti_source_options shapes[] = {
        {.host_list = "16"},
        {.machines = "n[1-2]=dgx-a100,n3=line:2", .no_gpudirect = true},
        {.machines = "gb200-nvl72", .job_hosts = "n2,n1.example"},
        {.machines = "pcie8", .host_list = "2", .oversubscribe = "2"},
        {.host_list = "n[1-3]"},
    };
    const struct tutti_source_options *options = &shapes[size % TUTTI_LENGTH(shapes)];
    struct tutti_topology *topology = fuzz_topology_round_trip(data, size, options);
    if (!topology)
        return 0;
    tutti_topology_release(topology);
    return 0;
}
