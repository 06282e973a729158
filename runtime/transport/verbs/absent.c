/* In place of the verbs transport, in a build without libibverbs' headers. */
#include "runtime/transport/transport.h"
#include "runtime/transport/verbs/load.h"

enum tutti_status tutti_verbs_load(struct tutti_error *err)
{
    return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "this build has no verbs support");
}

static enum tutti_status probe(struct tutti_control *control, struct tutti_transport_info *info,
                               void **state, struct tutti_error *err)
{
    (void)control, (void)info, (void)state;
    return tutti_verbs_load(err);
}

const struct tutti_transport tutti_verbs_transport = {.name = "verbs", .probe = probe};
