#ifndef TUTTI_TESTS_FUZZ_ROUND_TRIP_H
#define TUTTI_TESTS_FUZZ_ROUND_TRIP_H

#include "topologies/source.h"

/* Reads the bytes as a topology, and aborts unless it saves as a file that reads back. Returns NULL
 * if they were refused. */
struct tutti_topology *fuzz_topology_round_trip(const uint8_t *data, size_t size,
                                                const struct tutti_source_options *options);

#endif
