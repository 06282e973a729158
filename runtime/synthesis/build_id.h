/* What tells this build of the library from others. */
#ifndef TUTTI_RUNTIME_SYNTHESIS_BUILD_ID_H
#define TUTTI_RUNTIME_SYNTHESIS_BUILD_ID_H

#include <stdint.h>

/* A hash of the version and of the linker's build ID. Two builds of one version may search
 * differently, and ranks would disagree if only some found the other build's result in a cache. */
uint64_t tutti_build_id(void);

#endif
