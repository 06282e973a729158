/* The largest inputs that are accepted. Anything past them is refused before it can take 2 GiB.
 * docs/formats.md lists them for users. */
#ifndef TUTTI_IR_MAXIMA_H
#define TUTTI_IR_MAXIMA_H

#include "support/json_limits.h"

#define TUTTI_MAX_FILE_BYTES (512 << 20)
#define TUTTI_MAX_NAME_BYTES 1024
#define TUTTI_MAX_REPEATED_VALUES (1 << 25) /* that the repeats of one list stand for */
/* What readers that know only version 1 accept. */
#define TUTTI_VERSION_1_RANKS 4096
#define TUTTI_VERSION_1_NODES 65535

#define TUTTI_MAX_RANKS (1 << 17)
#define TUTTI_MAX_NODES (1 << 20)
#define TUTTI_MAX_LINKS (1 << 22) /* one for each direction */
#define TUTTI_MAX_LIMITS (1 << 19)
#define TUTTI_MAX_GB_PER_S 1000000000
#define TUTTI_MAX_LATENCY_US 1000000000

/* These three are for a table of all routes, which symmetric algorithms do without. */
#define TUTTI_MAX_HOLDERS 8192 /* ranks, relays and aggregators */
#define TUTTI_MAX_ROUTES (1 << 23)
#define TUTTI_MAX_ROUTE_HOPS (1 << 26) /* of all routes together */

#define TUTTI_MAX_CHUNKS 1000000
#define TUTTI_MAX_CHUNK_IDS (1 << 26)
#define TUTTI_MAX_STEPS (1 << 20)
#define TUTTI_MAX_ROUNDS 1000000000000 /* of one step */
#define TUTTI_MAX_SENDS (1 << 25)
/* The verifier's sets of contributors, where a value goes into several sums: 65,536 ranks. */
#define TUTTI_MAX_SET_BYTES (1100 << 20)
#define TUTTI_MAX_VIA_OF_SEND 65535
#define TUTTI_MAX_VIA_NODES (1 << 26) /* nodes passed through, by all sends together */

#endif
