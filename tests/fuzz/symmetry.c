/* Symmetric algorithm JSON. What is accepted must be right, and cost the same, with every send
 * listed, and must save as a file that reads back as the same algorithm. */
#include "ir/cost.h"
#include "ir/json.h"
#include "ir/orbits.h"
#include "ir/verify.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_SENDS = 100000 };

static void compare_with_expansion(const struct tutti_algorithm *algorithm)
{
    struct tutti_error err = {""};
    struct tutti_algorithm *expanded;
    struct tutti_cost own, oracle;
    if (!fuzz_accepted(tutti_algorithm_create_expanded(algorithm, &expanded, &err), &err))
        return;
    fuzz_require(tutti_algorithm_verify(expanded, &err), &err);
    fuzz_require(tutti_algorithm_cost(algorithm, &own, &err), &err);
    fuzz_require(tutti_algorithm_cost(expanded, &oracle, &err), &err);
    fuzz_expect(tutti_fraction_compare(own.pipelined, oracle.pipelined) == 0 &&
                    own.latency_us == oracle.latency_us && own.unsliced == oracle.unsliced &&
                    own.reduced == oracle.reduced,
                "the expansion has another cost");
    tutti_algorithm_destroy(expanded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tutti_error err = {""};
    struct tutti_algorithm *algorithm, *again;
    if (!fuzz_accepted(tutti_algorithm_load_compact(fuzz_input_file(data, size), &algorithm, &err),
                       &err))
        return 0;
    if (algorithm->shifts && tutti_algorithm_all_sends(algorithm) <= MOST_SENDS)
        compare_with_expansion(algorithm);
    fuzz_require(tutti_algorithm_save(algorithm, fuzz_output_file(), &err), &err);
    fuzz_require(tutti_algorithm_load_compact(fuzz_output_file(), &again, &err), &err);
    fuzz_expect(tutti_algorithm_fingerprint(again) == tutti_algorithm_fingerprint(algorithm) &&
                    tutti_topologies_are_wired_alike(again->topology, algorithm->topology),
                "it reads back as another algorithm");
    tutti_algorithm_destroy(again);
    tutti_algorithm_destroy(algorithm);
    return 0;
}
