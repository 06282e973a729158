/* What the commands that take a TOPOLOGY share: their options, and the way from those to a problem
 * and a budget. */
#ifndef TUTTI_SYNTH_SESSION_H
#define TUTTI_SYNTH_SESSION_H

#include "algorithms/problem.h"
#include "ir/cost.h"
#include "support/cli.h"
#include "topologies/source_options.h"

/* The first member of such a command's settings. It lists the groups below that apply to it. */
struct tutti_common_settings {
    struct tutti_source_options source;
    int root;
    const char *matrix;
    const char *engine;
    double timeout_s; /* 0 for none */
    int jobs;
    int64_t seed;
    bool invariant;
    struct tutti_cost_model model;
};

extern const struct tutti_option tutti_search_flags[], tutti_model_flags[], tutti_traffic_flags[];
#define TUTTI_SOURCE_GROUP                \
    {                                     \
        "Topology", tutti_source_flags, 0 \
    }
#define TUTTI_SEARCH_GROUP              \
    {                                   \
        "Search", tutti_search_flags, 0 \
    }
/* A command that has this group takes a list of blocks as its COLLECTIVE. */
#define TUTTI_TRAFFIC_GROUP               \
    {                                     \
        "Traffic", tutti_traffic_flags, 0 \
    }
#define TUTTI_MODEL_GROUP                      \
    {                                          \
        "Predicted time", tutti_model_flags, 0 \
    }

/* Opens a TOPOLOGY as the source options say, and prints what was assumed. */
enum tutti_status tutti_session_open_topology(const struct tutti_invocation *call,
                                              const char *source, struct tutti_topology **out,
                                              struct tutti_error *err);

struct tutti_cost_model tutti_session_model(const struct tutti_invocation *call);

/* From this call on, Ctrl-C and SIGTERM end the budget so that searches stop, and a second one ends
 * the process. */
struct tutti_budget tutti_session_budget(const struct tutti_invocation *call);
/* Undoes that, for work that has nothing to keep: the first signal ends the process. */
void tutti_session_release_signals(void);
/* "interrupted" or "timed out" once the budget is spent, and otherwise NULL. */
const char *tutti_session_stop_reason(const struct tutti_budget *budget);

struct tutti_session {
    struct tutti_invocation *call;
    struct tutti_problem problem;
    struct tutti_budget budget;
    struct tutti_cost_model model;
    struct tutti_sum_tree *sum_tree; /* the last one chosen, or NULL */
};

/* Sets the session's tree to the one that --invariant gives the problem's machine. It is NULL
 * without that flag, and for a collective that adds nothing. */
enum tutti_status tutti_session_choose_sum_tree(struct tutti_session *session,
                                                const struct tutti_problem *problem,
                                                struct tutti_error *err);

/* Reads TOPOLOGY from the first operand and COLLECTIVE from the second, refuses a root or a rank
 * that is out of reach, and runs `work`. With one operand the collective is allreduce. */
enum tutti_status tutti_session_run(struct tutti_invocation *call,
                                    enum tutti_status (*work)(struct tutti_session *session,
                                                              struct tutti_error *err),
                                    struct tutti_error *err);

/* The same, but first `shortcut`, unless NULL, gets the session while it has no routes. If it sets
 * *is_done, none are listed. */
typedef enum tutti_status tutti_session_shortcut(struct tutti_session *session,
                                                 const struct tutti_topology *topology,
                                                 bool *is_done, struct tutti_error *err);
enum tutti_status tutti_session_run_with(struct tutti_invocation *call,
                                         tutti_session_shortcut *shortcut,
                                         enum tutti_status (*work)(struct tutti_session *session,
                                                                   struct tutti_error *err),
                                         struct tutti_error *err);

#endif
