#include "tests/common/random_algorithm.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "ir/orbits.h"

/* The state of one chunk while its sends are chosen. Each partial sum is represented by the set of
 * nodes that hold it. */
struct walk {
    struct tutti_algorithm *algorithm;
    struct tutti_random random;
    int chunk, step, node_count;
    unsigned holders[TEST_RANDOM_MAX_NODES];
    int sum_count;
};

static struct tutti_topology *create_mesh(int ranks)
{
    struct tutti_topology *topology = NULL;
    assert_int_equal(tutti_topology_create("mesh", &topology, NULL), TUTTI_OK);
    for (int i = 0, node; i <= ranks; i++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", i);
        enum tutti_node_kind kind = i < ranks ? TUTTI_NODE_RANK : TUTTI_NODE_AGGREGATOR;
        assert_int_equal(tutti_topology_add_node(topology, name, kind, &node, NULL), TUTTI_OK);
        for (int other = 0; other < i; other++) {
            struct tutti_link link = {other, i, TUTTI_KB_PER_GB, -1, TUTTI_LINK_UNSTATED};
            assert_int_equal(tutti_topology_add_duplex(topology, link, NULL), TUTTI_OK);
        }
    }
    assert_int_equal(tutti_topology_finish(topology, NULL), TUTTI_OK);
    return topology;
}

static int pick(struct walk *t, unsigned nodes)
{
    for (;;) {
        int node = tutti_random_below(&t->random, t->node_count);
        if (nodes >> node & 1)
            return node;
    }
}

static void add_send(struct walk *t, enum tutti_send_op op, unsigned holders, int destination)
{
    struct tutti_route route = {.source = pick(t, holders), .destination = destination};
    assert_int_equal(tutti_algorithm_add_send(t->algorithm, t->step, op, t->chunk, &route, NULL),
                     TUTTI_OK);
}

/* Picks some partial sums, and has some of their holders each add all of them up. */
static void merge_sums(struct walk *t)
{
    int other = tutti_random_below(&t->random, t->sum_count);
    unsigned last = t->holders[other];
    t->holders[other] = t->holders[t->sum_count - 1];
    t->holders[t->sum_count - 1] = last;

    int first = tutti_random_below(&t->random, t->sum_count - 1);
    unsigned candidates = 0;
    for (int sum = first; sum < t->sum_count; sum++)
        candidates |= t->holders[sum];
    unsigned adders = candidates & (unsigned)tutti_random_next(&t->random);
    adders |= 1U << pick(t, candidates);
    for (int node = 0; node < t->node_count; node++)
        for (int sum = first; sum < t->sum_count; sum++)
            if (adders >> node & 1 && !(t->holders[sum] >> node & 1))
                add_send(t, TUTTI_SEND_REDUCE, t->holders[sum], node);
    t->holders[first] = adders;
    t->sum_count = first + 1;
}

/* Copies a sum to a random node, even one that has it already, unless that would overwrite another
 * sum. */
static void copy_sum(struct walk *t)
{
    int sum = tutti_random_below(&t->random, t->sum_count);
    int node = tutti_random_below(&t->random, t->node_count);
    unsigned sources = t->holders[sum] & ~(1U << node);
    for (int other = 0; other < t->sum_count; other++)
        if (other != sum && t->holders[other] >> node & 1)
            return;
    if (sources)
        add_send(t, TUTTI_SEND_COPY, sources, node);
    t->holders[sum] |= 1U << node;
}

static void add_chunk(struct walk *t, struct tutti_block block)
{
    int ranks = t->algorithm->topology->rank_count;
    t->sum_count = block.source == TUTTI_EVERY_RANK ? ranks : 1;
    for (int sum = 0; sum < t->sum_count; sum++)
        t->holders[sum] = 1U << (block.source == TUTTI_EVERY_RANK ? sum : block.source);
    unsigned sinks = block.sink == TUTTI_EVERY_RANK ? (1U << ranks) - 1 : 1U << block.sink;
    for (; t->sum_count > 1 || (t->holders[0] & sinks) != sinks; t->step++) {
        if (t->sum_count > 1 && tutti_random_below(&t->random, 2))
            merge_sums(t);
        else
            copy_sum(t);
    }
}

static void add_chunks(struct tutti_algorithm *algorithm, int node_count,
                       struct tutti_random *random)
{
    uint64_t seed = 0;
    for (int chunk = 0; chunk < tutti_algorithm_chunk_count(algorithm); chunk++) {
        /* Chunks that share a seed get the same sends. */
        if (chunk == 0 || tutti_random_below(random, 2))
            seed = tutti_random_next(random);
        struct walk walk = {algorithm, {seed}, .chunk = chunk, .node_count = node_count};
        int64_t block = algorithm->shifts ? tutti_representative_image(algorithm, chunk, 0).block
                                          : chunk / algorithm->chunks;
        add_chunk(&walk,
                  tutti_collective_block(algorithm->collective, algorithm->topology->rank_count,
                                         algorithm->root, block));
    }
    assert_int_equal(tutti_algorithm_finish(algorithm, NULL), TUTTI_OK);
}

struct tutti_algorithm *test_random_algorithm(struct tutti_random *random,
                                              enum tutti_collective collective, int ranks,
                                              int chunks)
{
    struct tutti_topology *topology = create_mesh(ranks);
    struct tutti_algorithm *algorithm = NULL;
    int root = tutti_collective_has_root(collective) ? tutti_random_below(random, ranks) : 0;
    assert_int_equal(
        tutti_algorithm_create("random", topology, collective, root, chunks, &algorithm, NULL),
        TUTTI_OK);
    tutti_topology_release(topology);
    add_chunks(algorithm, ranks + 1, random);
    return algorithm;
}

static int draw_divisor(struct tutti_random *random, int number)
{
    int divisor = 1 + tutti_random_below(random, number);
    while (number % divisor)
        divisor++;
    return divisor;
}

static struct tutti_shifts *create_shifts(struct tutti_random *random, int ranks)
{
    int order[TEST_RANDOM_MAX_NODES] = {0}, images[2 * TEST_RANDOM_MAX_NODES], nodes = ranks + 1;
    for (int rank = 0; rank < ranks; rank++) {
        int other = tutti_random_below(random, rank + 1);
        order[rank] = order[other];
        order[other] = rank;
    }
    int inner = draw_divisor(random, ranks), outer = draw_divisor(random, ranks / inner) * inner;
    for (int i = 0; i < ranks; i++) {
        images[order[i]] = order[i - i % outer + (i + inner) % outer];
        images[nodes + order[i]] = order[i - i % inner + (i + 1) % inner];
    }
    images[ranks] = images[nodes + ranks] = ranks;
    struct tutti_topology *topology = create_mesh(ranks);
    struct tutti_shifts *shifts = NULL;
    assert_int_equal(tutti_shifts_create(topology, 2, images, &shifts, NULL), TUTTI_OK);
    tutti_topology_release(topology);
    return shifts;
}

struct tutti_algorithm *test_random_symmetric_algorithm(struct tutti_random *random,
                                                        enum tutti_collective collective, int ranks,
                                                        int chunks)
{
    struct tutti_shifts *shifts = create_shifts(random, ranks);
    struct tutti_algorithm *algorithm = NULL;
    chunks *= collective == TUTTI_ALLREDUCE ? shifts->order : 1;
    assert_int_equal(
        tutti_algorithm_create_symmetric("random", shifts, collective, chunks, &algorithm, NULL),
        TUTTI_OK);
    tutti_shifts_release(shifts);
    add_chunks(algorithm, ranks + (tutti_random_below(random, 4) == 0), random);
    return algorithm;
}
