#include "runtime/select/roots.h"

#include <stdlib.h>

static bool has_image(const struct tutti_selector *selector, const struct tutti_entry *original,
                      int root)
{
    for (const struct tutti_select_candidate *at = selector->candidates; at; at = at->next)
        if (at->entry->original == original && at->entry->root == root)
            return true;
    return false;
}

static enum tutti_status add_image(struct tutti_selector *selector,
                                   const struct tutti_select_candidate *file, int endpoint,
                                   struct tutti_error *err)
{
    struct tutti_entry *original = file->entry;
    const int *classes = original->automorphisms->classes;
    int root = 0;
    while (file->rank_map->endpoints[root] != endpoint)
        root++;
    if (root == original->root || classes[root] != classes[original->root] ||
        has_image(selector, original, root))
        return TUTTI_OK;
    struct tutti_select_candidate *candidate = malloc(sizeof *candidate);
    struct tutti_entry *image = candidate ? tutti_entry_of_image(original, root) : NULL;
    if (!image) {
        free(candidate);
        return tutti_fail_memory(err, "listing an algorithm");
    }
    *candidate = (struct tutti_select_candidate){.next = selector->candidates,
                                                 .entry = image,
                                                 .origin = file->origin,
                                                 .rank_map = file->rank_map,
                                                 .digest = tutti_entry_digest(image)};
    selector->candidates = candidate;
    return TUTTI_OK;
}

enum tutti_status tutti_selector_add_images(struct tutti_selector *selector,
                                            const struct tutti_signature *call,
                                            struct tutti_error *err)
{
    for (const struct tutti_select_candidate *at = selector->candidates; at; at = at->next)
        if (at->entry->automorphisms && at->rank_map && at->entry->collective == call->kind)
            TUTTI_TRY(add_image(selector, at, call->root, err));
    return TUTTI_OK;
}
