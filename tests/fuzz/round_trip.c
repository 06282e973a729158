#include "tests/fuzz/round_trip.h"

#include <jansson.h>

#include "ir/json.h"
#include "tests/fuzz/fuzz.h"

struct tutti_topology *fuzz_topology_round_trip(const uint8_t *data, size_t size,
                                                const struct tutti_source_options *options)
{
    struct tutti_error err = {""};
    struct tutti_topology *topology, *again;
    if (!fuzz_accepted(tutti_topology_open(fuzz_input_file(data, size), options, &topology, &err),
                       &err))
        return NULL;
    struct json_t *json;
    fuzz_require(tutti_topology_to_json(topology, &json, &err), &err);
    fuzz_require(tutti_topology_from_json(json, true, &again, &err), &err);
    json_decref(json);
    tutti_topology_release(again);
    return topology;
}
