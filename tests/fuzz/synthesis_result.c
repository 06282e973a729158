/* A search's result from the cache, past its checksum. The first byte picks the collective. */
#include <stdlib.h>

#include "runtime/synthesis/result.h"
#include "tests/fuzz/fuzz.h"
#include "topologies/source_options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct tutti_topology *topology;
    struct tutti_error err = {""};
    if (!topology)
        fuzz_require(tutti_topology_open_with_flags("switch:2", "", 0, NULL, &topology, &err),
                     &err);
    /* Bytes stand for words, since nearly all that a word can hold is out of range. */
    struct tutti_synthesis_result result = {calloc(size + 1, sizeof *result.words), .count = size};
    for (size_t i = 0; i < size; i++)
        result.words[i] = (uint32_t)(int8_t)data[i];
    struct tutti_synthesis_task task = {topology,
                                        .collective = size ? data[0] % TUTTI_COLLECTIVE_COUNT : 0};
    struct tutti_algorithm *algorithm;
    struct tutti_cost cost;
    if (fuzz_accepted(tutti_synthesis_result_unpack(&result,
                                                    tutti_synthesis_result_find(&result, 64), &task,
                                                    &algorithm, &err),
                      &err)) {
        fuzz_require(tutti_algorithm_cost(algorithm, &cost, &err), &err);
        tutti_algorithm_destroy(algorithm);
    }
    tutti_synthesis_result_clear(&result);
    return 0;
}
