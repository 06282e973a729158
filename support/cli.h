/* The command line of every program. One table gives parsing, --help, the man page (--help=man) and
 * bash completion (--help=bash). It prints, so libraries may use only tutti_cli_run.
 */
#ifndef TUTTI_SUPPORT_CLI_H
#define TUTTI_SUPPORT_CLI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/status.h"

enum tutti_exit {
    TUTTI_EXIT_OK,
    TUTTI_EXIT_FAILED, /* proved infeasible, an invalid algorithm, wrong data or a failed run */
    TUTTI_EXIT_USAGE,
    TUTTI_EXIT_GAVE_UP, /* out of time or memory, with no answer */
};

/* The comment on each gives the C type of the field that such an option fills. */
enum tutti_option_type {
    TUTTI_OPTION_FLAG,    /* bool */
    TUTTI_OPTION_INT,     /* int */
    TUTTI_OPTION_INT64,   /* int64_t */
    TUTTI_OPTION_SIZE,    /* int64_t bytes, typed with K, M or G */
    TUTTI_OPTION_NUMBER,  /* double */
    TUTTI_OPTION_SECONDS, /* double, typed bare or with ms, s, m or h */
    TUTTI_OPTION_TEXT,    /* const char * */
    TUTTI_OPTION_PATH,    /* const char *, completed as a file name */
    TUTTI_OPTION_LIST,    /* const char *; repeats are joined with commas */
    TUTTI_OPTION_CHOICE,  /* int or an enum: a position in `choices` */
};

struct tutti_option {
    const char *name;  /* without the dashes */
    const char *value; /* what help calls it, such as "FILE"; NULL for a flag */
    enum tutti_option_type type;
    size_t offset; /* in the command's settings */
    const char *help;
    char letter;
    char separator;             /* between the repeats of a list, in place of a comma */
    const char *preset;         /* the default, as it would be typed; without one the field is 0 */
    double least, most;         /* for numbers; a `most` of 0 is the type's largest */
    const char *const *choices; /* ends with NULL */
};

/* The start of a row in a table of options. The optional fields may follow it, as in:
 * {TUTTI_OPTION("steps", "S", INT, struct settings, steps, "at most S steps"), .least = 1} */
#define TUTTI_OPTION(name_, value_, type_, settings, field, help_)    \
    .name = (name_), .value = (value_), .type = TUTTI_OPTION_##type_, \
    .offset = offsetof(settings, field), .help = (help_)

struct tutti_option_group {
    const char *title;
    const struct tutti_option *options; /* ends with {0} */
    size_t offset;                      /* added to each option's, for a nested struct */
};

struct tutti_example {
    const char *line, *purpose;
};

enum { TUTTI_MAX_OPTION_GROUPS = 6, TUTTI_MAX_EXAMPLES = 8 };

struct tutti_invocation {
    const struct tutti_command *command;
    void *settings;
    char **operands; /* with everything after "--"; ends with NULL */
    int operand_count;
    int dashes_at;        /* how many of them stood before "--" */
    bool json;            /* every command takes --json */
    int64_t started_ns;   /* by tutti_clock_ns() */
    enum tutti_exit exit; /* if the command sets it, it overrides the status's exit code */

    struct tutti_cli_state *state; /* private */
};

struct tutti_command {
    const char *name;
    /* Such as "SOURCE TARGET [FILE...]". Brackets mark an optional operand, and dots one that may
     * repeat. */
    const char *operands;
    const char *const *operand_words; /* for shell completion; ends with NULL */
    const char *summary;              /* one line, in lower case */
    const char *description;          /* sentences; "\n" starts a paragraph */
    struct tutti_example examples[TUTTI_MAX_EXAMPLES];
    struct tutti_option_group groups[TUTTI_MAX_OPTION_GROUPS];
    size_t settings_bytes;
    /* If this fails, its error is printed and its status decides the exit code. */
    enum tutti_status (*run)(struct tutti_invocation *call, struct tutti_error *err);
    const struct tutti_command *const *subcommands; /* in place of `run`; ends with NULL */
};

/* Does all that main() must: parses, runs the command, reports a failure, and returns the exit
 * code. */
int tutti_cli_main(const struct tutti_command *program, int argc, char **argv);

/* Parses the words, which end with NULL, and runs `call->command`. It prints nothing itself. */
enum tutti_status tutti_cli_run(struct tutti_invocation *call, char **words, int word_count,
                                struct tutti_error *err);

/* Whether the user typed the option of that name. */
bool tutti_cli_given(const struct tutti_invocation *call, const char *name);

enum tutti_exit tutti_cli_exit_code(enum tutti_status status);
/* Prints "PROGRAM: MESSAGE" on standard error, with any control characters replaced. */
void tutti_cli_warn(const char *format, ...) TUTTI_PRINTF(1);

struct json_t;
/* Prints `object` on one line of standard output and releases it. NULL is reported as a failed
 * allocation. */
enum tutti_status tutti_cli_print_json(struct json_t *object, struct tutti_error *err);

#endif
