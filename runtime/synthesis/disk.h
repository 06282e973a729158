/* The results of searches, in $XDG_CACHE_HOME/tutti/algorithms. A file that is missing, damaged or
 * cannot be written is no error, and only means another search. */
#ifndef TUTTI_RUNTIME_SYNTHESIS_DISK_H
#define TUTTI_RUNTIME_SYNTHESIS_DISK_H

#include "runtime/synthesis/result.h"

/* Returns whether it has filled in the result. */
bool tutti_disk_read(uint64_t key, struct tutti_synthesis_result *result);

/* One rank of a host at a time has the turn to search for a key and write its file. */
struct tutti_disk_turn {
    int folder, lock; /* descriptors, or -1 */
    bool is_held;
};

/* If another rank has the turn, this waits a while for it, or with `waits` false not at all. */
struct tutti_disk_turn tutti_disk_begin_turn(uint64_t key, bool waits);
/* Does nothing unless the turn is held. Removes the files that were used least recently, to keep
 * the cache within its bounds. */
void tutti_disk_write(const struct tutti_disk_turn *turn, uint64_t key,
                      const struct tutti_synthesis_result *result);
void tutti_disk_end_turn(const struct tutti_disk_turn *turn);

#endif
