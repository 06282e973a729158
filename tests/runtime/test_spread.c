/* Planning an alltoallv over all NICs, and deciding when to. The conformance suite runs the plans.
 */
#include <math.h>
#include <string.h>

#include "runtime/exchange/review.h"
#include "runtime/exchange/spread.h"
#include "runtime/exchange/stripes.h"
#include "runtime/policy.h"
#include "support/array.h"
#include "support/random.h"
#include "tests/common/fixtures.h"
#include "topologies/source.h"

enum { MOST_RANKS = 32, MOST_TRANSFERS = 1024 };

static struct tutti_nics *nics_of(struct tutti_topology *topology, double slowdown)
{
    struct tutti_nics *nics;
    assert_ok(tutti_nics_create(topology, slowdown, &nics, &test_error));
    tutti_topology_release(topology);
    return nics;
}

static struct tutti_nics *cluster(const char *host, struct tutti_source_options options)
{
    struct tutti_topology *topology;
    assert_ok(tutti_topology_open(host, &options, &topology, &test_error));
    return nics_of(topology, 1);
}

static void test_nics_of_known_hosts(void **state)
{
    (void)state;
    struct tutti_nics *nics = cluster("dgx-h100", (struct tutti_source_options){.hosts = 2});
    const struct tutti_rank_access *access = &nics->access[9];
    assert_true(access->host == 8 && access->pool == 9 && access->next == 10);
    assert_true(fabs(access->own_rate - 50e3) < 1 && fabs(access->fair_rate - 50e3) < 1);
    assert_true(fabs(access->local_rate - 450e3) < 1 && !access->has_one_link);
    free(nics);

    /* Two GPUs share each NIC. */
    nics = cluster("dgx1", (struct tutti_source_options){.hosts = 2});
    access = &nics->access[3];
    assert_true(access->pool == 2 && fabs(2 * access->fair_rate - access->pool_rate) < 1);
    free(nics);

    assert_null(nics_of(test_topology("dgx-h100"), 1));
    nics = nics_of(test_sketch("a-*x b-*x c-*y d-*y *x-*n:10:net *y-*n:10:net"), 1);
    assert_false(nics->can_spread);
    free(nics);
}

/* Two GPUs share each two NICs. */
static void test_stripes_use_each_nearest_nic_once(void **state)
{
    (void)state;
    struct tutti_topology *topology;
    struct tutti_nics *nics;
    struct tutti_connector stripes[TUTTI_MOST_NEAREST_NICS];
    assert_ok(tutti_topology_open("dgx-a100", &(struct tutti_source_options){.hosts = 2}, &topology,
                                  &test_error));
    assert_ok(tutti_nics_create(topology, 1, &nics, &test_error));
    assert_int_equal(tutti_stripes_find(nics, 0, 7, stripes), 1);
    assert_int_equal(stripes->source_nic, TUTTI_NONE);
    assert_int_equal(tutti_stripes_find(nics, 3, 8, stripes), 2);
    const char *const ends[][2] = {{"h0/nic3", "h1/nic1"}, {"h0/nic2", "h1/nic0"}};
    for (int i = 0; i < 2; i++) {
        assert_string_equal(topology->nodes[stripes[i].source_nic].name, ends[i][0]);
        assert_string_equal(topology->nodes[stripes[i].destination_nic].name, ends[i][1]);
    }
    assert_true(stripes[0].path != stripes[1].path);
    free(nics);
    tutti_topology_release(topology);
}

struct job {
    struct tutti_nics *nics;
    uint64_t cells[MOST_RANKS * MOST_RANKS];
    struct tutti_spread plans[MOST_RANKS];
    /* By sender and receiver: the bytes that have left the block, and that have arrived in it. */
    uint64_t sent[MOST_RANKS][MOST_RANKS], received[MOST_RANKS][MOST_RANKS];
    double network[2][MOST_RANKS]; /* the bytes that a rank receives, and that it sends */
    struct tutti_spread_transfer transfers[MOST_RANKS][MOST_TRANSFERS];
    size_t counts[MOST_RANKS];
};

static void tally(struct job *job, int rank, const struct tutti_spread_transfer *transfer)
{
    int ranks = job->nics->ranks, block = transfer->block;
    uint64_t end = transfer->offset + transfer->bytes;
    assert_true(transfer->bytes > 0);
    if (transfer->place == TUTTI_IN_TEMPORARY) {
        assert_true(end <= TUTTI_LARGE_TEMPORARY_BYTES);
    } else if (transfer->sending) {
        assert_true(transfer->place == TUTTI_IN_SENT_BLOCK &&
                    end <= job->cells[rank * ranks + block]);
        job->sent[rank][block] += transfer->bytes;
    } else {
        assert_true(end <= job->cells[block * ranks + rank]);
        job->received[block][rank] += transfer->bytes;
    }
    if (job->nics->access[rank].host != job->nics->access[transfer->peer].host)
        job->network[transfer->sending][rank] += (double)transfer->bytes;
}

static size_t next_with(const struct job *job, int rank, size_t at, int peer, bool sending)
{
    while (at < job->counts[rank] &&
           (job->transfers[rank][at].peer != peer || job->transfers[rank][at].sending != sending))
        at++;
    return at;
}

/* Both ends of a connection must list the same sizes in the same order. */
static void match(const struct job *job, int from, int to)
{
    for (size_t send = 0, receive = 0;; send++, receive++) {
        send = next_with(job, from, send, to, true);
        receive = next_with(job, to, receive, from, false);
        assert_int_equal(send == job->counts[from], receive == job->counts[to]);
        if (send == job->counts[from])
            return;
        assert_int_equal(job->transfers[from][send].bytes, job->transfers[to][receive].bytes);
    }
}

static void play(struct job *job)
{
    int ranks = job->nics->ranks;
    for (int round = 0; round < tutti_spread_rounds(job->plans); round++) {
        for (int rank = 0; rank < ranks; rank++) {
            assert_true(2 * job->plans[rank].part_count <= MOST_TRANSFERS);
            job->counts[rank] = tutti_spread_round(&job->plans[rank], round, job->transfers[rank]);
            for (size_t i = 0; i < job->counts[rank]; i++)
                tally(job, rank, &job->transfers[rank][i]);
        }
        for (int pair = 0; pair < ranks * ranks; pair++)
            match(job, pair / ranks, pair % ranks);
    }
    for (int from = 0; from < ranks; from++)
        for (int to = 0; to < ranks; to++) {
            uint64_t bytes = from == to ? 0 : job->cells[from * ranks + to];
            assert_true(job->sent[from][to] == bytes && job->received[from][to] == bytes);
        }
}

/* Plans and checks a call. Returns the most bytes on any rank's way to or from the network, over
 * the share of the busiest host; or 0 if the call sends directly. */
static double run_job(struct job *job)
{
    int ranks = job->nics->ranks;
    struct tutti_spread_planner *planners[MOST_RANKS];
    for (int rank = 0; rank < ranks; rank++) {
        planners[rank] = tutti_spread_planner_create(job->nics);
        assert_true(tutti_spread_plan(planners[rank], (struct tutti_traffic){job->cells, ranks},
                                      rank, &job->plans[rank]));
        assert_true(job->plans[rank].digest == job->plans->digest);
    }
    if (job->plans->is_faster)
        play(job);
    double most = 0, share = 1;
    for (int sending = 0; sending < 2; sending++)
        for (int host = 0; host < ranks; host += 8) {
            double total = 0;
            for (int rank = host; rank < host + 8; rank++) {
                most = fmax(most, job->network[sending][rank]);
                total += job->network[sending][rank];
            }
            share = fmax(share, total / 8);
        }
    for (int rank = 0; rank < ranks; rank++)
        tutti_spread_planner_destroy(planners[rank]);
    return most / share;
}

static struct job *new_job(struct tutti_nics *nics)
{
    static struct job job;
    memset(&job, 0, sizeof job);
    job.nics = nics;
    return &job;
}

/* The largest need more slices than usual, to fit the temporary buffer. */
static void test_skewed_traffic_loads_all_nics_alike(void **state)
{
    (void)state;
    struct tutti_random random = {1};
    for (int hosts = 2; hosts <= 4; hosts++) {
        struct tutti_nics *nics =
            cluster("dgx-h100", (struct tutti_source_options){.hosts = hosts});
        for (int trial = 0; trial < 6; trial++) {
            struct job *job = new_job(nics);
            int ranks = nics->ranks, sender = tutti_random_below(&random, ranks);
            int receiver = tutti_random_below(&random, ranks), most = 1 << (trial ? 22 : 25);
            for (int cell = 0; cell < ranks * ranks; cell++) {
                bool is_hot = (trial % 3 != 1 && cell / ranks == sender) ||
                              (trial % 3 != 2 && cell % ranks == receiver);
                uint64_t bytes = tutti_random_below(&random, most);
                job->cells[cell] = is_hot ? 12 * bytes : cell % 5 ? bytes : bytes % 2 * 37;
            }
            double worst = run_job(job);
            /* In one case the hot rank's own links take 3% longer than the NICs would. */
            assert_true(worst >= 1 && worst < 1.05);
        }
        free(nics);
    }
}

static void test_even_or_short_traffic_goes_directly(void **state)
{
    (void)state;
    struct tutti_nics *nics = cluster("dgx-h100", (struct tutti_source_options){.hosts = 2});
    for (int pattern = 0; pattern < 4; pattern++) {
        struct job *job = new_job(nics);
        for (int cell = 0; cell < 16 * 16; cell++) {
            const uint64_t bytes[] = {0, 8 << 20, cell % 16 == (cell / 16 + 8) % 16 ? 1 << 30 : 0,
                                      cell < 16 ? 64 << 10 : 0};
            job->cells[cell] = bytes[pattern];
        }
        assert_true(run_job(job) == 0);
    }
    free(nics);
}

/* Traffic within the host would take what handing over saves. */
static void test_slow_links_within_hosts_are_no_detour(void **state)
{
    (void)state;
    struct tutti_nics *nics = nics_of(test_sketch("a-b:1 c-d:1 a-*n:25:net b-*n:25:net c-*n:25:net "
                                                  "d-*n:25:net"),
                                      1);
    struct tutti_spread_planner *planner = tutti_spread_planner_create(nics);
    struct tutti_spread spread;
    const uint64_t cells[16] = {[2] = 1 << 30};
    assert_true(tutti_spread_plan(planner, (struct tutti_traffic){cells, 4}, 0, &spread));
    assert_false(spread.is_faster);
    tutti_spread_planner_destroy(planner);
    free(nics);
}

/* Returns how many of that many calls exchange their matrix. Only the host hears of long calls. */
static int count_exchanges(struct tutti_review *review, int calls, double direct_us, double gain_us,
                           bool hears)
{
    const struct tutti_nics nics = {.ranks = 64, .least_fair_rate = 50e3};
    bool is_long = tutti_review_is_long(&nics, direct_us), missed = false, just_missed = false;
    int exchanges = 0;
    for (int call = 0; call < calls; call++) {
        bool is_due = tutti_review_begin(review, hears && just_missed);
        if (is_due)
            tutti_review_end(review, &nics, direct_us, gain_us, missed);
        just_missed = !is_due && is_long;
        missed = just_missed;
        exchanges += is_due;
    }
    return exchanges;
}

static void test_exchanges_must_pay_for_themselves(void **state)
{
    (void)state;
    for (int hears = 0; hears < 2; hears++) {
        struct tutti_review review = {0};
        assert_int_equal(count_exchanges(&review, 100, 5000, 2000, hears), 100);
        assert_in_range(count_exchanges(&review, 10000, 10, 0, hears), 40, 50);
        assert_in_range(count_exchanges(&review, 1000, 5000, 2000, hears), hears ? 999 : 745, 1000);
        /* An exchange takes 270 us, so these cost under 1% of the time. */
        assert_in_range(count_exchanges(&review, 1000, 5000, 0, hears), 80, 110);
        assert_in_range(count_exchanges(&review, 100, 1e6, 0, hears), 88, 100);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_nics_of_known_hosts),
        cmocka_unit_test(test_stripes_use_each_nearest_nic_once),
        cmocka_unit_test(test_skewed_traffic_loads_all_nics_alike),
        cmocka_unit_test(test_even_or_short_traffic_goes_directly),
        cmocka_unit_test(test_slow_links_within_hosts_are_no_detour),
        cmocka_unit_test(test_exchanges_must_pay_for_themselves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
