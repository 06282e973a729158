/* Algorithms for a communicator's own wiring, made when a collective is first used. The search is
 * counted and seeded, so each rank gets the same result by itself, whether from a search or from a
 * cache. No message is needed, and no call waits for another rank to make it. */
#ifndef TUTTI_RUNTIME_SYNTHESIS_SYNTHESIS_H
#define TUTTI_RUNTIME_SYNTHESIS_SYNTHESIS_H

#include "algorithms/search/quick.h"
#include "runtime/synthesis/result.h"

struct tutti_synthesis_request {
    struct tutti_synthesis_task task;
    enum tutti_quick_scope scope;
    bool aggregates;      /* as in anonymous.h */
    bool shares_cores;    /* so it is quicker to wait for another rank's search than to repeat it */
    bool distrusts_cache; /* a result from there has failed verification */
};

enum tutti_synthesis_source {
    TUTTI_SYNTHESIS_SEARCH,
    TUTTI_SYNTHESIS_MEMORY,
    TUTTI_SYNTHESIS_DISK
};

enum tutti_quick_scope tutti_synthesis_scope_for(double message_bytes);

/* The result is empty if the search cannot serve this machine. Clear it even after a failure. */
enum tutti_status tutti_synthesize(const struct tutti_synthesis_request *request,
                                   struct tutti_synthesis_result *result,
                                   enum tutti_synthesis_source *source, struct tutti_error *err);

#endif
