/* Witnesses written by hand: sound ones prove what they should, and false ones are caught. */
#include <jansson.h>
#include <string.h>

#include "ir/claims.h"
#include "ir/json.h"
#include "tests/common/fixtures.h"

/* An allgather on the line a - b - c: 2 steps, and every link carries at most 2 chunks. */
static const char LINE[] =
    "{'format': 'tutti-algorithm', 'version': 1, 'name': 'line', 'collective': 'allgather',"
    " 'chunks': 1, 'claims': %s,"
    " 'topology': {'format': 'tutti-topology', 'version': 1, 'name': 'line',"
    "  'nodes': [{'name': 'a'}, {'name': 'b'}, {'name': 'c'}],"
    "  'links': [{'between': ['a', 'b'], 'gb_per_s': 1}, {'between': ['b', 'c'], 'gb_per_s': 1}]},"
    " 'steps': [{'rounds': 1, 'copy': [[0, 0, 1], [1, 1, 0], [1, 1, 2], [2, 2, 1]]},"
    "           {'rounds': 1, 'copy': [[0, 1, 2], [2, 1, 0]]}]}";

static enum tutti_status parse(const char *claims, struct tutti_algorithm **out)
{
    char text[2048];
    snprintf(text, sizeof text, LINE, claims);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return tutti_algorithm_load(test_file("claims.json", text, strlen(text)), out, &test_error);
}

#define CUT(cost, cuts) "{'cost_bound': {'cost': '" cost "', 'witness': 'cut', 'cuts': " cuts "}}"
#define DUALS(cost, weight, price)                                                                \
    "{'cost_bound': {'cost': '" cost "', 'witness': 'cuts', 'link_prices': [[1, 0, " price "]], " \
    "'cuts': [{'enter': [0], 'weight': " weight "}]}}"

static void sound_claims_survive_a_round_trip(void **state)
{
    (void)state;
    static const char *const sound[] = {
        CUT("2", "[{'enter': [0]}]"),
        CUT("2", "[{'leave': [1, 2]}]"),
        DUALS("2", "5", "5"),
        ("{'step_bound': {'steps': 2, 'from': 2, 'to': 0}, 'optimal': {'steps': {'by': 'witness'},"
         " 'pareto': {'by': 'z3', 'max_chunks': 4, 'max_steps': 3}}}"),
    };
    for (size_t i = 0; i < sizeof sound / sizeof *sound; i++) {
        struct tutti_algorithm *algorithm;
        struct tutti_cost cost;
        assert_ok(parse(sound[i], &algorithm));
        assert_ok(tutti_algorithm_cost(algorithm, &cost, &test_error));
        json_t *first = tutti_claims_to_json(algorithm, &cost);
        assert_ok(tutti_claims_from_json(first, algorithm, &test_error));
        assert_ok(tutti_claims_verify(algorithm, &test_error));
        json_t *second = tutti_claims_to_json(algorithm, &cost);
        assert_true(json_equal(first, second));
        assert_non_null(
            json_object_get(json_object_get(first, "optimal"), i < 3 ? "cost" : "pareto"));
        json_decref(first);
        json_decref(second);
        tutti_algorithm_destroy(algorithm);
    }
}

struct refusal {
    const char *claims, *words;
};

static void check_refusals(const struct refusal *refusals, enum tutti_status status)
{
    for (struct tutti_algorithm *algorithm; refusals->claims; refusals++)
        assert_refused(parse(refusals->claims, &algorithm), status, refusals->words);
}

static void false_claims_are_invalid(void **state)
{
    (void)state;
    static const struct refusal false_claims[] = {
        {CUT("2", "[{'enter': [1]}]"), "it proves 1, not 2"},
        {CUT("2", "[{'leave': [0]}]"), "it proves 1, not 2"},
        {CUT("2", "[{'enter': [0, 0]}]"), "ascending"},
        {CUT("2", "[{'enter': [0, 1, 2]}]"), "involves no link"},
        {CUT("2", "[]"), "0 cuts"},
        {DUALS("4", "2", "1"), "the route from b to a costs less"},
        {DUALS("2", "-1", "-1"), "out of range"},
        {DUALS("2", "1", "1099511627776"), "out of range"},
        {"{'cost_bound': {'cost': '2', 'witness': 'none'}}", "it proves 0, not 2"},
        {"{'cost_bound': {'cost': '2', 'witness': 'paths', 'link_prices': [[1, 0, 1]]}}",
         "proves nothing about allgather"},
        {"{'cost_bound': {'cost': '2', 'witness': 'spanning', 'link_prices': [[1, 0, 1]]}}",
         "proves nothing about allgather"},
        {"{'step_bound': {'steps': 2, 'from': 0, 'to': 1}}", "in 1 sends, not 2"},
        {"{'step_bound': {'steps': 2, 'from': 0, 'to': 7}}", "rank 7"},
        {"{'optimal': {'cost': {'by': 'witness'}}}", "no witness shows"},
        {"{'gap': 0, 'cost_bound': {'cost': '1', 'witness': 'cut', 'cuts': [{'enter': [1]}]}}",
         "the gap"},
        {0},
    };
    check_refusals(false_claims, TUTTI_ERR_INVALID);
}

static void malformed_claims_name_the_place(void **state)
{
    (void)state;
    static const struct refusal malformed[] = {
        {"[]", "claims"},
        {"{'engine': 'a\\u001b[2J'}", "claims.engine"},
        {"{'gap': 'small'}", "claims.gap"},
        {"{'step_bound': {'steps': -1}}", "claims.step_bound"},
        {"{'optimal': {'steps': true}}", "claims.optimal.steps"},
        {CUT("1/0", "[]"), "claims.cost_bound.cost"},
        {CUT("99999999999999999999999999999999999999999", "[]"), "claims.cost_bound.cost"},
        {CUT("2", "[{'enter': [3]}]"), "not a node"},
        {"{'cost_bound': {'cost': '2', 'witness': 'cuts', 'link_prices': [[0, 2, 1]]}}",
         "claims.cost_bound.link_prices"},
        {0},
    };
    check_refusals(malformed, TUTTI_ERR_INPUT);
}

static void assert_uniform_prices_prove(const char *sketch, enum tutti_collective collective,
                                        enum tutti_witness_kind kind, const char *expected)
{
    int64_t prices[32];
    for (int i = 0; i < 32; i++)
        prices[i] = 3;
    struct tutti_topology *topology = test_sketch(sketch);
    struct tutti_bound_subject subject = {topology, NULL, collective, 0, TUTTI_ROUTES_WIDEST, NULL};
    struct tutti_cost_bound bound = {.kind = kind, .prices = prices};
    assert_ok(tutti_cost_bound_evaluate(&bound, &subject, &bound.cost, &test_error));
    assert_fraction(bound.cost, expected);
    tutti_topology_release(topology);
}

static void prices_prove_what_counting_says(void **state)
{
    (void)state;
    /* 16 hops, 4 hops and 6 sends, on 8 links. */
    assert_uniform_prices_prove("a-b b-c c-d d-a", TUTTI_ALLTOALL, TUTTI_WITNESS_PATHS, "2");
    assert_uniform_prices_prove("a-b b-c c-d d-a", TUTTI_GATHER, TUTTI_WITNESS_PATHS, "1/2");
    assert_uniform_prices_prove("a-b b-c c-d d-a", TUTTI_ALLREDUCE, TUTTI_WITNESS_SPANNING, "3/4");
    /* A relay need not be reached, so it must not add to the bound: 2 sends on 4 links. */
    assert_uniform_prices_prove("a-b b-%r", TUTTI_ALLREDUCE, TUTTI_WITNESS_SPANNING, "1/2");
    /* A relay cannot add, so a value pays for the way into the far relay and for the way out. */
    assert_uniform_prices_prove("a-%r %r-%s %s-b", TUTTI_ALLREDUCE, TUTTI_WITNESS_SPANNING, "2/3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sound_claims_survive_a_round_trip),
        cmocka_unit_test(false_claims_are_invalid),
        cmocka_unit_test(malformed_claims_name_the_place),
        cmocka_unit_test(prices_prove_what_counting_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
