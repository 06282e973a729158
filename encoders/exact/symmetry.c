/* Finds automorphisms by giving nauty the topology as a vertex-coloured undirected graph, and lists
 * the elements of a group by multiplying out its generators. */
#include "encoders/exact/symmetry.h"

#include <pthread.h>
#include <string.h>

#include <nausparse.h>

#include "encoders/exact/policy.h"
#include "support/array.h"

/* The vertices are the nodes, the limits, and a tail and a head for each link, since nauty is much
 * faster on undirected graphs. */
struct vertex {
    int kind; /* a node's, or one of those below */
    uint64_t colour;
    int number;
};
enum { KIND_LIMIT = -1, KIND_TAIL = -2, KIND_HEAD = -3, KIND_IDLE = -4 };

struct collector {
    const struct tutti_routes *routes; /* or NULL */
    struct tutti_group *generators;
    bool out_of_memory;
};

/* nauty may be built with static state, and its callback takes no argument of ours. */
static pthread_mutex_t nauty_lock = PTHREAD_MUTEX_INITIALIZER;
static struct collector *collector;

static void lock_nauty(void)
{
    pthread_mutex_lock(&nauty_lock);
}

static void unlock_nauty(void)
{
    pthread_mutex_unlock(&nauty_lock);
}

/* A forked child must not inherit the lock in a locked state, since the thread that held it does
 * not exist there. */
static void hold_nauty_across_forks(void)
{
    pthread_atfork(lock_nauty, unlock_nauty, unlock_nauty);
}

enum tutti_status tutti_group_add(struct tutti_group *group, const int *element,
                                  struct tutti_error *err)
{
    if (!TUTTI_RESERVE(group->images, group->capacity, (size_t)(group->count + 1) * group->degree))
        return tutti_fail_memory(err, "listing symmetries");
    memcpy(tutti_group_element(group, group->count++), element, group->degree * sizeof *element);
    return TUTTI_OK;
}

int tutti_symmetry_map_resource(const struct tutti_topology *topology, const int *element,
                                int resource)
{
    int limit_offset = topology->node_count - topology->link_count;
    if (resource >= topology->link_count)
        return element[resource + limit_offset] - limit_offset;
    const struct tutti_link *link = &topology->links[resource];
    return tutti_topology_find_link(topology, element[link->from], element[link->to]);
}

int tutti_symmetry_map_route(const struct tutti_routes *routes, const int *element, int route)
{
    const struct tutti_route *original = &routes->routes[route];
    int count = 0;
    const struct tutti_route *image = tutti_routes_between(routes, element[original->source],
                                                           element[original->destination], &count);
    for (; image && count > 0; count--, image++) {
        bool same = image->via_count == original->via_count;
        for (int i = 0; same && i < original->via_count; i++)
            same = image->via[i] == element[original->via[i]];
        if (same)
            return (int)(image - routes->routes);
    }
    return TUTTI_NONE;
}

/* nauty calls this with each generator. Routing may have chosen between equal paths asymmetrically,
 * so a generator is kept only if it also maps routes to routes. */
static void collect(int count, int *element, int *orbits, int orbit_count, int fixed, int vertices)
{
    (void)count, (void)orbits, (void)orbit_count, (void)fixed, (void)vertices;
    for (int route = 0; collector->routes && route < collector->routes->count; route++)
        if (tutti_symmetry_map_route(collector->routes, element, route) == TUTTI_NONE)
            return;
    collector->out_of_memory |= tutti_group_add(collector->generators, element, NULL) != TUTTI_OK;
}

static int compare_colours(const struct vertex *a, const struct vertex *b)
{
    return a->kind != b->kind ? a->kind - b->kind
                              : (a->colour > b->colour) - (a->colour < b->colour);
}

static int by_colour(const void *left, const void *right)
{
    const struct vertex *a = left, *b = right;
    int order = compare_colours(a, b);
    return order ? order : a->number - b->number;
}

static bool is_idle(const struct tutti_topology *topology, const bool *in_use, int vertex)
{
    int links_from = topology->node_count + topology->limit_count;
    if (vertex >= links_from)
        return !in_use[(vertex - links_from) / 2];
    if (vertex >= topology->node_count)
        return !in_use[topology->link_count + vertex - topology->node_count];
    for (int i = topology->out_start[vertex]; i < topology->out_start[vertex + 1]; i++)
        if (in_use[topology->out_links[i]])
            return false;
    return !tutti_node_holds(&topology->nodes[vertex]);
}

/* nauty's `lab` lists the vertices by colour, and its `ptn` is 0 where a colour ends. Each vertex
 * that no route uses gets a colour of its own, so that no automorphism moves it. */
static void partition(const struct tutti_topology *topology, const bool *in_use,
                      const uint64_t *colours, struct vertex *vertices, int *lab, int *ptn)
{
    int count = 0;
    for (int i = 0; i < topology->node_count; i++, count++)
        vertices[count] = (struct vertex){topology->nodes[i].kind, colours[i], count};
    for (int i = 0; i < topology->limit_count; i++, count++)
        vertices[count] = (struct vertex){KIND_LIMIT, topology->limits[i].kb_per_s, count};
    for (int i = 0; i < 2 * topology->link_count; i++, count++)
        vertices[count] =
            (struct vertex){i % 2 ? KIND_HEAD : KIND_TAIL, topology->links[i / 2].kb_per_s, count};
    for (int i = 0; i < count; i++)
        if (is_idle(topology, in_use, i))
            vertices[i] = (struct vertex){KIND_IDLE, i, i};
    qsort(vertices, count, sizeof *vertices, by_colour);
    for (int i = 0; i < count; i++) {
        lab[i] = vertices[i].number;
        ptn[i] = i + 1 < count && !compare_colours(&vertices[i], &vertices[i + 1]);
    }
}

/* Adds an edge. In the first pass, before the edges are allocated, it only counts degrees. */
static void join(sparsegraph *net, int a, int b)
{
    if (net->e) {
        net->e[net->v[a] + net->d[a]] = b;
        net->e[net->v[b] + net->d[b]] = a;
    }
    net->d[a]++;
    net->d[b]++;
}

static void join_all(const struct tutti_topology *topology, const bool *in_use, sparsegraph *net)
{
    for (int i = 0; i < topology->link_count; i++) {
        if (!in_use[i])
            continue;
        int tail = topology->node_count + topology->limit_count + 2 * i;
        join(net, topology->links[i].from, tail);
        join(net, tail, tail + 1);
        join(net, tail + 1, topology->links[i].to);
        for (int j = topology->limit_start[i]; j < topology->limit_start[i + 1]; j++)
            join(net, tail, topology->node_count + topology->link_limits[j]);
    }
}

static bool build_graph(const struct tutti_topology *topology, const bool *in_use, sparsegraph *net)
{
    net->v = tutti_array_create(net->nv, sizeof *net->v);
    net->d = tutti_array_create(net->nv, sizeof *net->d);
    if (!net->v || !net->d)
        return false;
    join_all(topology, in_use, net);
    for (int i = 0; i < net->nv; i++) {
        net->v[i] = net->nde;
        net->nde += net->d[i];
        net->d[i] = 0;
    }
    net->e = tutti_array_create(net->nde, sizeof *net->e);
    if (net->e)
        join_all(topology, in_use, net);
    return net->e;
}

static enum tutti_status find(const struct tutti_topology *topology,
                              const struct tutti_routes *routes, const bool *in_use,
                              const uint64_t *colours, struct tutti_group *generators,
                              struct tutti_error *err)
{
    *generators = (struct tutti_group){.degree = topology->node_count + topology->limit_count};
    sparsegraph net = {.nv = generators->degree + 2 * topology->link_count};
    if (routes && net.nv > TUTTI_EXACT_MAX_VERTICES)
        return TUTTI_OK;
    struct vertex *vertices = tutti_array_create(net.nv, sizeof *vertices);
    int *lab = tutti_array_create(3 * (size_t)net.nv, sizeof *lab);
    struct collector found = {routes, generators,
                              .out_of_memory =
                                  !vertices || !lab || !build_graph(topology, in_use, &net)};
    if (!found.out_of_memory) {
        int *ptn = lab + net.nv, *orbits = ptn + net.nv;
        DEFAULTOPTIONS_SPARSEGRAPH(options);
        options.defaultptn = FALSE;
        options.userautomproc = collect;
        statsblk statistics;
        partition(topology, in_use, colours, vertices, lab, ptn);
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, hold_nauty_across_forks);
        lock_nauty();
        collector = &found;
        sparsenauty(&net, lab, ptn, orbits, &options, &statistics, NULL);
        collector = NULL;
        nausparse_freedyn();
        nauty_freedyn();
        nautil_freedyn();
        unlock_nauty();
    }
    free(net.v);
    free(net.d);
    free(net.e);
    free(vertices);
    free(lab);
    return found.out_of_memory ? tutti_fail_memory(err, "finding symmetries") : TUTTI_OK;
}

enum tutti_status tutti_symmetry_find(const struct tutti_routes *routes, const bool *in_use,
                                      const uint64_t *colours, struct tutti_group *generators,
                                      struct tutti_error *err)
{
    return find(routes->topology, routes, in_use, colours, generators, err);
}

enum tutti_status tutti_symmetry_find_in_wiring(const struct tutti_topology *topology,
                                                const uint64_t *colours,
                                                struct tutti_group *generators,
                                                struct tutti_error *err)
{
    bool *in_use = tutti_array_create(tutti_resource_count(topology), sizeof *in_use);
    if (!in_use)
        return tutti_fail_memory(err, "finding symmetries");
    memset(in_use, true, tutti_resource_count(topology));
    enum tutti_status status = find(topology, NULL, in_use, colours, generators, err);
    free(in_use);
    return status;
}

static bool contains(const struct tutti_group *group, const int *element)
{
    for (int i = 0; i < group->count; i++) {
        const int *other = tutti_group_element(group, i);
        if (other[0] == element[0] && !memcmp(other, element, group->degree * sizeof *element))
            return true;
    }
    return false;
}

static enum tutti_status multiply_out(const struct tutti_group *generators, int max_order,
                                      int *product, struct tutti_group *group,
                                      struct tutti_error *err)
{
    for (int i = 0; i < group->degree; i++)
        product[i] = i;
    TUTTI_TRY(tutti_group_add(group, product, err));
    for (int i = 0; i < group->count && group->count <= max_order; i++)
        for (int j = 0; j < generators->count; j++) {
            const int *left = tutti_group_element(generators, j);
            const int *right = tutti_group_element(group, i);
            for (int k = 0; k < group->degree; k++)
                product[k] = left[right[k]];
            if (!contains(group, product))
                TUTTI_TRY(tutti_group_add(group, product, err));
        }
    if (group->count > max_order)
        group->count = 0;
    return TUTTI_OK;
}

enum tutti_status tutti_group_close(const struct tutti_group *generators, int max_order,
                                    struct tutti_group *group, struct tutti_error *err)
{
    group->count = 0;
    group->degree = generators->degree;
    int *product = tutti_array_create(group->degree, sizeof *product);
    if (!product)
        return tutti_fail_memory(err, "listing symmetries");
    enum tutti_status status = multiply_out(generators, max_order, product, group, err);
    free(product);
    return status;
}
