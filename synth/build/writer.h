/* The folder that a build fills: what its new files are called, and which old ones they replace. */
#ifndef TUTTI_SYNTH_BUILD_WRITER_H
#define TUTTI_SYNTH_BUILD_WRITER_H

#include "algorithms/search/goal.h"
#include "support/cli.h"
#include "synth/build/commit.h"
#include "synth/build/inventory.h"

/* Set the first three, and zero the rest. */
struct tutti_build_writer {
    const struct tutti_invocation *call;
    const char *folder;
    struct tutti_cost_model model; /* by which the winners were chosen */

    struct tutti_commit commit;
    struct tutti_inventory inventory;
    int file_count;     /* of this build */
    bool is_incomplete; /* a file could not be written, so what it replaces must not go */
};

/* Locks the folder and reads what it holds. If the budget runs out while another build has the
 * lock, no algorithm may be saved. */
enum tutti_status tutti_build_writer_open(struct tutti_build_writer *writer,
                                          const struct tutti_topology *machine,
                                          const struct tutti_subgroups *groups,
                                          const struct tutti_budget *budget,
                                          struct tutti_error *err);
/* Saves and reports the winners as algorithms for `topology`, which is wired like their own. With
 * `automorphisms` they serve their root's class. They replace those files of earlier builds that
 * they match or beat at every size. */
enum tutti_status tutti_build_writer_put(struct tutti_build_writer *writer,
                                         const struct tutti_winners *winners,
                                         const struct tutti_topology *topology,
                                         const struct tutti_automorphisms *automorphisms,
                                         struct tutti_error *err);
/* The folder changes only here, and all at once. If `status` says that a search failed, the
 * algorithms saved before it are still kept, and that failure is returned. */
enum tutti_status tutti_build_writer_close(struct tutti_build_writer *writer,
                                           enum tutti_status status, struct tutti_error *err);

#endif
