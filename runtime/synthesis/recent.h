/* The latest results of this process, which all its threads share. They spare a program that makes
 * many communicators from reading the disk each time, or from searching if it cannot write there.
 */
#ifndef TUTTI_RUNTIME_SYNTHESIS_RECENT_H
#define TUTTI_RUNTIME_SYNTHESIS_RECENT_H

#include "runtime/synthesis/result.h"

/* Returns whether it has filled in the result, with a copy. */
bool tutti_recent_find(uint64_t key, struct tutti_synthesis_result *result);
/* Keeps a copy, in place of any other with that key. */
void tutti_recent_keep(uint64_t key, const struct tutti_synthesis_result *result);
void tutti_recent_clear(void);

#endif
