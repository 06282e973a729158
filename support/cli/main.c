#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#include "support/array.h"
#include "support/cli/parts.h"
#include "support/clock.h"
#include "support/json.h"
#include "support/text.h"

struct tutti_cli_state {
    struct tutti_cli_table table;
    bool is_given[TUTTI_MAX_OPTIONS];
    char *lists[TUTTI_MAX_OPTIONS];
};

static const struct tutti_option GENERAL_OPTIONS[] = {
    {.name = "json", .help = "print results as JSON, one object a line"},
    {.name = "help", .letter = 'h', .help = "print this help"},
    {.name = "version", .help = "print the version"},
    {0},
};

static const char *program_name = "tutti";

static void list_group(struct tutti_option_group group, struct tutti_cli_table *table)
{
    for (const struct tutti_option *option = group.options; option && option->name; option++) {
        assert(table->count < TUTTI_MAX_OPTIONS);
        table->rows[table->count++] = (struct tutti_cli_row){
            option, group.title, group.offset + option->offset, group.options == GENERAL_OPTIONS};
    }
}

void tutti_cli_list_options(const struct tutti_command *command, struct tutti_cli_table *table)
{
    table->count = 0;
    for (int group = 0; group < TUTTI_MAX_OPTION_GROUPS; group++)
        list_group(command->groups[group], table);
    list_group((struct tutti_option_group){"General", GENERAL_OPTIONS, 0}, table);
}

bool tutti_cli_given(const struct tutti_invocation *call, const char *name)
{
    for (int row = 0; row < call->state->table.count; row++)
        if (strcmp(call->state->table.rows[row].option->name, name) == 0)
            return call->state->is_given[row];
    return false;
}

enum tutti_exit tutti_cli_exit_code(enum tutti_status status)
{
    if (status == TUTTI_ERR_INPUT || status == TUTTI_ERR_UNSUPPORTED)
        return TUTTI_EXIT_USAGE;
    if (status == TUTTI_ERR_NO_MEMORY)
        return TUTTI_EXIT_GAVE_UP;
    return status == TUTTI_OK ? TUTTI_EXIT_OK : TUTTI_EXIT_FAILED;
}

void tutti_cli_warn(const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    tutti_text_make_printable(message);
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", program_name, message);
}

enum tutti_status tutti_cli_print_json(json_t *object, struct tutti_error *err)
{
    enum tutti_status status = tutti_json_write(stdout, object, err);
    json_decref(object);
    if (status == TUTTI_OK)
        putchar('\n');
    fflush(stdout);
    return status;
}

static enum tutti_status assign(struct tutti_invocation *call, int position, const char *text,
                                struct tutti_error *err)
{
    const struct tutti_cli_row *row = &call->state->table.rows[position];
    char **list = &call->state->lists[position];
    if (row->is_general)
        return TUTTI_OK;
    if (row->option->type == TUTTI_OPTION_LIST && call->state->is_given[position]) {
        char *joined, separator[] = {row->option->separator ? row->option->separator : ',', '\0'};
        if (asprintf(&joined, "%s%s%s", *list ? *list : "", *list ? separator : "", text) < 0)
            return tutti_fail_memory(err, "reading the command line");
        free(*list);
        text = *list = joined;
    }
    enum tutti_status status =
        tutti_option_parse(row->option, text, (char *)call->settings + row->offset, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "--%s", row->option->name);
    return status;
}

static bool has_name(const struct tutti_option *option, const char *name)
{
    return strcmp(option->name, name) == 0;
}

/* `*value` gets what is attached to the word, as in "--steps=3" and "-n5", or NULL. */
static enum tutti_status find_option(const struct tutti_cli_table *table, const char *word,
                                     int *position, const char **value, struct tutti_error *err)
{
    bool is_long = word[1] == '-';
    const char *start = word + (is_long ? 2 : 1), *equals = strchr(start, '=');
    char name[128];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(start, "="), start);
    struct tutti_suggestion suggestion = {.typed = name};
    int lettered = -1;
    bool lacks_a_dash = false;
    for (int row = 0; row < table->count; row++) {
        const struct tutti_option *option = table->rows[row].option;
        if (is_long && tutti_names_match(option->name, name)) {
            *position = row;
            *value = equals ? equals + 1 : NULL;
            return TUTTI_OK;
        }
        if (!is_long && option->letter == *start && lettered < 0)
            lettered = row;
        lacks_a_dash |= has_name(option, name) && name[1];
        tutti_suggestion_consider(&suggestion, option->name);
    }
    if (lettered < 0 || lacks_a_dash)
        return tutti_fail(err, TUTTI_ERR_INPUT, "unknown option '%.100s'%s", word,
                          suggestion.best ? tutti_suggestion_text(&suggestion, "--")
                                          : "; --help lists the options");
    *position = lettered;
    *value = start[1] ? start + 1 + (start[1] == '=') : NULL;
    return TUTTI_OK;
}

/* Leaves *words at the last word that the option took. */
static enum tutti_status read_option(struct tutti_invocation *call, char ***words,
                                     struct tutti_error *err)
{
    int position;
    const char *value;
    TUTTI_TRY(find_option(&call->state->table, **words, &position, &value, err));
    const struct tutti_option *option = call->state->table.rows[position].option;
    if (option->type == TUTTI_OPTION_FLAG && value)
        return tutti_fail(err, TUTTI_ERR_INPUT, "--%s takes no value", option->name);
    if (option->type != TUTTI_OPTION_FLAG && !value) {
        value = (*words)[1];
        if (!value || strncmp(value, "--", 2) == 0)
            return tutti_fail(err, TUTTI_ERR_INPUT, "%s needs a value: %s", **words, option->value);
        ++*words;
    }
    call->state->is_given[position] = true;
    return assign(call, position, value, err);
}

static enum tutti_status check_operands(const struct tutti_invocation *call,
                                        struct tutti_error *err)
{
    const char *pattern = call->command->operands ? call->command->operands : "";
    const char *word = pattern;
    for (int i = 0; i < call->operand_count; i++) {
        size_t length = strcspn(word, " ");
        if (length == 0)
            return tutti_fail(err, TUTTI_ERR_INPUT, "unexpected argument '%.200s': %s takes %s",
                              call->operands[i], call->command->name, *pattern ? pattern : "none");
        if (memmem(word, length, "...", 3))
            return TUTTI_OK;
        word += length + (word[length] == ' ');
    }
    if (*word && *word != '[')
        return tutti_fail(err, TUTTI_ERR_INPUT, "%.*s is missing: %s takes %s; see --help",
                          (int)strcspn(word, " ."), word, call->command->name, pattern);
    return TUTTI_OK;
}

static enum tutti_status parse(struct tutti_invocation *call, char **words, struct tutti_error *err)
{
    const struct tutti_cli_table *table = &call->state->table;
    for (int row = 0; row < table->count; row++)
        if (table->rows[row].option->preset)
            TUTTI_TRY(assign(call, row, table->rows[row].option->preset, err));
    for (bool has_options = true; *words; words++) {
        if (has_options && strcmp(*words, "--") == 0)
            has_options = false;
        else if (has_options && (*words)[0] == '-' && (*words)[1])
            TUTTI_TRY(read_option(call, &words, err));
        else
            call->operands[call->operand_count++] = *words;
        if (has_options)
            call->dashes_at = call->operand_count;
    }
    return check_operands(call, err);
}

enum tutti_status tutti_cli_run(struct tutti_invocation *call, char **words, int word_count,
                                struct tutti_error *err)
{
    struct tutti_cli_state state = {0};
    tutti_cli_list_options(call->command, &state.table);
    call->state = &state;
    call->settings = tutti_array_create(call->command->settings_bytes, 1);
    call->operands = tutti_array_create(word_count + 1, sizeof *call->operands);
    enum tutti_status status = call->settings && call->operands
                                   ? parse(call, words, err)
                                   : tutti_fail_memory(err, "reading the command line");
    if (status == TUTTI_OK)
        status = call->command->run(call, err);
    for (int row = 0; row < state.table.count; row++)
        free(state.lists[row]);
    free(call->settings);
    free(call->operands);
    call->state = NULL;
    return status;
}

static bool mentions(char **words, const char *option)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, option) == 0)
            return true;
    return false;
}

static enum tutti_status find_subcommand(const struct tutti_command *program, const char *name,
                                         const struct tutti_command **command,
                                         struct tutti_error *err)
{
    const char *names[TUTTI_MAX_OPTIONS] = {0};
    size_t count = 0;
    for (; program->subcommands[count]; count++)
        names[count] = program->subcommands[count]->name;
    int position;
    TUTTI_TRY(tutti_name_choose(name, "command", names, count, &position, err));
    *command = program->subcommands[position];
    return TUTTI_OK;
}

static enum tutti_status dispatch(const struct tutti_command *program,
                                  struct tutti_invocation *call, char **words, int word_count,
                                  struct tutti_error *err)
{
    bool wants_help = mentions(words, "--help") || mentions(words, "-h");
    while (program->subcommands && *words &&
           (strcmp(*words, "help") == 0 || strcmp(*words, "--json") == 0))
        wants_help |= strcmp(*words++, "help") == 0;
    if (program->subcommands && *words && **words != '-')
        TUTTI_TRY(find_subcommand(program, *words++, &call->command, err));

    if (mentions(words, "--help=man"))
        tutti_cli_print_manual(stdout, program);
    else if (mentions(words, "--help=bash"))
        tutti_cli_print_completion(stdout, program);
    else if (wants_help)
        tutti_cli_print_help(stdout, program, call->command);
    else if (mentions(words, "--version"))
        printf("%s %s\n", program->name, TUTTI_VERSION);
    else if (call->command->run)
        return tutti_cli_run(call, words, word_count, err);
    else if (*words)
        return tutti_fail(err, TUTTI_ERR_INPUT, "a command must come before '%.100s'; see --help",
                          *words);
    else {
        tutti_cli_print_help(stderr, program, program);
        call->exit = TUTTI_EXIT_USAGE;
    }
    return TUTTI_OK;
}

int tutti_cli_main(const struct tutti_command *program, int argc, char **argv)
{
    program_name = program->name;
    signal(SIGXFSZ, SIG_IGN); /* so that a file size limit only makes a write fail */
    char **words = argv + (argc > 0);
    struct tutti_invocation call = {
        .command = program, .json = mentions(words, "--json"), .started_ns = tutti_clock_ns()};
    struct tutti_error err = {""};
    enum tutti_status status = dispatch(program, &call, words, argc, &err);
    bool is_flushed = fflush(stdout) == 0;
    if (status == TUTTI_OK && (!is_flushed || ferror(stdout)))
        status = tutti_fail(&err, TUTTI_ERR_SYSTEM, "standard output: cannot write%s%s",
                            is_flushed ? "" : ": ", is_flushed ? "" : strerror(errno));
    if (status == TUTTI_OK)
        return (int)call.exit;

    enum tutti_exit code = call.exit ? call.exit : tutti_cli_exit_code(status);
    tutti_cli_warn("%s", err.message);
    if (call.json) {
        json_t *object = json_object();
        tutti_json_set(&object, "error", tutti_json_text(err.message));
        tutti_json_set(&object, "exit", json_integer(code));
        tutti_cli_print_json(object, NULL);
    }
    return (int)code;
}
