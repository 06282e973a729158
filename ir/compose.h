/* Makes new algorithms from existing ones. Each result has been through tutti_algorithm_finish(),
 * and keeps the first input's name. */
#ifndef TUTTI_IR_COMPOSE_H
#define TUTTI_IR_COMPOSE_H

#include "ir/algorithm.h"

/* Takes an algorithm for the reverse of `topology`, and reverses its steps and its sends to get one
 * for `topology`: broadcast becomes reduce, allgather reducescatter, and gather and scatter each
 * other. Sends that nothing needs are dropped. TUTTI_ERR_UNSUPPORTED when a relay would have to
 * reduce. */
enum tutti_status tutti_algorithm_dual(const struct tutti_algorithm *reversed,
                                       const struct tutti_topology *topology,
                                       struct tutti_algorithm **out, struct tutti_error *err);

/* Makes an allreduce of a reducescatter and an allgather, or of a reduce and a broadcast. The two
 * must have the same number of chunks. */
enum tutti_status tutti_algorithm_chain(const struct tutti_algorithm *reduction,
                                        const struct tutti_algorithm *distribution,
                                        struct tutti_algorithm **out, struct tutti_error *err);

/* The same schedule with every chunk cut into `factor`. */
enum tutti_status tutti_algorithm_refine(const struct tutti_algorithm *algorithm, int factor,
                                         struct tutti_algorithm **out, struct tutti_error *err);

/* The same sends on another machine: ranks keep their numbers, and other nodes their names.
 * TUTTI_ERR_INVALID names a node or a link that it lacks. */
enum tutti_status tutti_algorithm_retarget(const struct tutti_algorithm *algorithm,
                                           const struct tutti_topology *topology,
                                           struct tutti_algorithm **out, struct tutti_error *err);

/* Puts the last step first, and leaves the sends as they are. */
void tutti_algorithm_reverse_steps(struct tutti_algorithm *algorithm);

#endif
