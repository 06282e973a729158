/* The flags that shape a topology, for a command line or a setting. */
#ifndef TUTTI_TOPOLOGIES_SOURCE_OPTIONS_H
#define TUTTI_TOPOLOGIES_SOURCE_OPTIONS_H

#include <limits.h>

#include "support/cli.h"
#include "topologies/source.h"

/* They fill a struct tutti_source_options. */
extern const struct tutti_option tutti_source_flags[];

/* Splits a line such as "dgx1 --without 0-1". The source is all that stands before the first flag,
 * so a path may have spaces. Returns the flags. */
const char *tutti_source_line_split(const char *line, char source[PATH_MAX]);

/* As tutti_topology_open, with flags as text. `hosts` counts where they give none, and may be 0.
 * `job_hosts` is as in struct tutti_source_options. */
enum tutti_status tutti_topology_open_with_flags(const char *source, const char *flags, int hosts,
                                                 const char *job_hosts, struct tutti_topology **out,
                                                 struct tutti_error *err);

#endif
