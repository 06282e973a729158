/* The files that --workload names. */
#ifndef TUTTI_SYNTH_WORKLOAD_FILES_H
#define TUTTI_SYNTH_WORKLOAD_FILES_H

#include "synth/workload/workload.h"

/* `paths` has a file or a folder on each line. A file is a trace or a log, and may be compressed
 * with gzip; a folder's other files are passed over. Clear `workload` even after a failure. */
enum tutti_status tutti_workload_read(const char *paths, struct tutti_workload *workload,
                                      struct tutti_error *err);

#endif
