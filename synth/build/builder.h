/* Runs the searches of a build, and hands their results to the writer. */
#ifndef TUTTI_SYNTH_BUILD_BUILDER_H
#define TUTTI_SYNTH_BUILD_BUILDER_H

#include "synth/build/summary.h"
#include "synth/build/writer.h"

/* The whole machine, or a group. */
struct tutti_build_target {
    const struct tutti_subgroup *group;
    int kind; /* the first target whose own routes are like its own, in its team if it has one */
    /* Of all the targets of its kind or team, if it is their first. */
    struct tutti_build_summary summary;
    struct tutti_automorphisms *automorphisms; /* of a kind, once they have been sought */
    bool has_sought_automorphisms;
};

/* Set the first five, and zero the rest. */
struct tutti_builder {
    struct tutti_goal goal;
    const struct tutti_budget *budget;
    struct tutti_build_writer *writer;
    int root; /* the only one to build for, or TUTTI_NONE */
    bool is_invariant;

    struct tutti_build_target *targets; /* the machine, and then the groups */
    int count;
    int missing;       /* searches that found nothing */
    bool lacks_routes; /* the machine is too large for them, and its table is empty; it has no
                          groups */
};

/* `whole` is the machine as a group. It borrows both. Clear it even after a failure. */
enum tutti_status tutti_builder_open(struct tutti_builder *builder,
                                     const struct tutti_subgroup *whole,
                                     const struct tutti_subgroups *groups, struct tutti_error *err);
enum tutti_status tutti_builder_run(struct tutti_builder *builder, enum tutti_collective collective,
                                    struct tutti_error *err);
void tutti_builder_clear(struct tutti_builder *builder);

#endif
