/* Where Tutti keeps what later runs of the same user may use again. */
#ifndef TUTTI_RUNTIME_CACHE_FOLDER_H
#define TUTTI_RUNTIME_CACHE_FOLDER_H

#include "runtime/settings.h"
#include "support/file.h"

/* $XDG_CACHE_HOME/tutti or ~/.cache/tutti, which may not exist yet. False if neither is set. */
static inline bool tutti_cache_folder(char folder[PATH_MAX])
{
    const char *base = tutti_environment("XDG_CACHE_HOME"), *home = tutti_environment("HOME");
    bool has_base = base && *base == '/';
    return (has_base || home) &&
           tutti_folder_path(has_base ? base : home, has_base ? "tutti" : ".cache/tutti", folder,
                             NULL) == TUTTI_OK;
}

#endif
