/* A control plane for some of another's endpoints: by color, or for those that are left. */
#include "runtime/control/plane.h"

struct member {
    int32_t color, key, endpoint;
    bool agent;
};

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    if (a->agent != b->agent)
        return a->agent - b->agent;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->endpoint - b->endpoint;
}

/* Leaves this color's members at the front of `all`, in their new order. */
static enum tutti_status form_group(struct tutti_control *parent, int color, int key,
                                    struct member *all, struct tutti_control *shape,
                                    struct tutti_error *err)
{
    struct member *mine = &all[parent->endpoint];
    mine->color = color;
    mine->key = key;
    TUTTI_TRY(tutti_control_allgather(parent, mine, all, sizeof *all, err));
    for (int peer = 0; color >= 0 && peer < parent->endpoints; peer++)
        if (all[peer].color == color) {
            all[shape->endpoints++] =
                (struct member){color, all[peer].key, peer, peer >= parent->ranks};
            shape->ranks += peer < parent->ranks;
        }
    qsort(all, shape->endpoints, sizeof *all, compare_members);
    for (int i = 0; i < shape->endpoints; i++)
        if (all[i].endpoint == parent->endpoint)
            shape->endpoint = i;
    return TUTTI_OK;
}

static enum tutti_status divide(struct tutti_control *parent, int color, int key,
                                const struct tutti_settings *settings, struct member *all,
                                struct tutti_addresses *addresses, struct tutti_plane **plane,
                                struct tutti_error *err)
{
    struct tutti_control shape = {
        .origin = parent->origin, .oversubscribed = parent->oversubscribed, .settings = settings};
    TUTTI_TRY(form_group(parent, color, key, all, &shape, err));
    if (color >= 0) {
        TUTTI_TRY(tutti_plane_create(&shape, &parent->address, plane, err));
        addresses[parent->endpoint] = (*plane)->listener.addresses;
    }
    TUTTI_TRY(tutti_control_allgather(parent, &addresses[parent->endpoint], addresses,
                                      sizeof *addresses, err));
    for (int i = 0; i < shape.endpoints; i++)
        (*plane)->addresses[i] = addresses[all[i].endpoint];
    return TUTTI_OK;
}

enum tutti_status tutti_control_split(struct tutti_control *parent, int color, int key,
                                      const struct tutti_settings *settings, int *members,
                                      struct tutti_control **out, struct tutti_error *err)
{
    struct member *all = tutti_array_create(parent->endpoints, sizeof *all);
    struct tutti_addresses *addresses = tutti_array_create(parent->endpoints, sizeof *addresses);
    struct tutti_plane *plane = NULL;
    struct tutti_error error;
    enum tutti_status status =
        all && addresses ? divide(parent, color, key, settings, all, addresses, &plane, &error)
                         : tutti_fail_memory(&error, "splitting a communicator");
    for (int i = 0; members && plane && i < plane->control.endpoints; i++)
        members[i] = all[i].endpoint;
    free(all);
    free(addresses);
    status = tutti_control_latch(parent, status, &error, err);

    int64_t salt[] = {(int64_t)tutti_plane_of(parent)->splits++, color};
    struct tutti_token token = tutti_token_sign(&tutti_plane_of(parent)->token, salt, sizeof salt);
    *out = NULL;
    return plane ? tutti_plane_open(status, plane, &token, out, err) : status;
}

struct survivor {
    struct tutti_addresses addresses;
    struct tutti_token salt; /* the first one's counts */
    int32_t status;
};

/* A rank that cannot listen still joins the allgather, or the others would wait for it. */
static enum tutti_status gather_addresses(struct tutti_control *parent, const int *members,
                                          const struct tutti_control *shape, struct survivor *all,
                                          struct tutti_plane **plane, struct tutti_error *err)
{
    struct survivor *mine = &all[shape->endpoint];
    enum tutti_status status = tutti_token_random(&mine->salt, err);
    if (status == TUTTI_OK)
        status = tutti_plane_create(shape, &parent->address, plane, err);
    if (status == TUTTI_OK)
        mine->addresses = (*plane)->listener.addresses;
    mine->status = status;
    enum tutti_status gathered = tutti_control_allgather_survivors(
        parent, members, shape->endpoints, all, sizeof *all, parent->settings->timeout_ns,
        status == TUTTI_OK ? err : NULL);
    TUTTI_TRY(status);
    TUTTI_TRY(gathered);
    for (int i = 0; i < shape->endpoints; i++) {
        if (all[i].status != TUTTI_OK)
            return tutti_fail(err, TUTTI_ERR_PEER, "rank %d failed to set up its sockets",
                              members[i]);
        (*plane)->addresses[i] = all[i].addresses;
    }
    return TUTTI_OK;
}

enum tutti_status tutti_control_shrink(struct tutti_control *parent, const int *members, int count,
                                       struct tutti_control **out, struct tutti_error *err)
{
    struct tutti_control shape = {.endpoints = count,
                                  .ranks = count,
                                  .origin = parent->origin,
                                  .oversubscribed = parent->oversubscribed,
                                  .settings = parent->settings};
    while (members[shape.endpoint] != parent->endpoint)
        shape.endpoint++;
    struct survivor *all = tutti_array_create(count, sizeof *all);
    if (!all)
        return tutti_fail_memory(err, "shrinking a communicator");
    struct tutti_plane *plane = NULL;
    enum tutti_status status = gather_addresses(parent, members, &shape, all, &plane, err);
    struct tutti_token token =
        tutti_token_sign(&tutti_plane_of(parent)->token, &all->salt, sizeof all->salt);
    free(all);
    return tutti_plane_open(status, plane, &token, out, err);
}
