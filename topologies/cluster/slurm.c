/* Slurm's topology.conf, in the forms of its tree and block plugins, and the same lines as
 * `scontrol show topology` prints them. */
#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "support/array.h"
#include "topologies/cluster/cabling.h"
#include "topologies/words.h"

#define SPACES " \t\v\f"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Those from LEVEL on say nothing of the wiring. */
enum key {
    SWITCH_NAME,
    BLOCK_NAME,
    RING_NAME,
    NODES,
    SWITCHES,
    LINK_SPEED,
    LEVEL,
    KEY_COUNT = LEVEL + 6
};

static const char *const key_names[KEY_COUNT] = {
    "SwitchName", "BlockName",  "RingName",  "Nodes",       "Switches",   "LinkSpeed",
    "Level",      "BlockSizes", "BlockSize", "BlockLevels", "BlockIndex", "AggregatedBlock"};

struct record {
    int line;
    const char *values[KEY_COUNT]; /* NULL for a key that is absent */
    int position;                  /* of its switch */
};

struct reader {
    struct tutti_cabling *cabling;
    struct tutti_wiring *wiring;
    struct record *records;
    size_t count, capacity;
    struct tutti_counters switch_numbers;
};

static bool starts_with_key(const char *text)
{
    size_t length = strspn(text, LETTERS);
    return length && text[length + strspn(text + length, SPACES)] == '=';
}

bool tutti_is_slurm_topology(const char *text)
{
    for (const char *line = text; *line; line += strcspn(line, "\n")) {
        line += strspn(line, SPACES "\n");
        for (int key = SWITCH_NAME; key <= RING_NAME; key++)
            if (tutti_word_starts(line, key_names[key]) && starts_with_key(line))
                return true;
    }
    return false;
}

/* Cuts the next line off the text, without its comments and joined with those that continue it. */
static char *take_line(char **text, int *number)
{
    char *line = *text, *end = line;
    for (bool continues = true; continues && **text; ++*number) {
        size_t length = strcspn(*text, "\n"), kept = strcspn(*text, "#\n");
        while (kept && strchr(SPACES, (*text)[kept - 1]))
            kept--;
        continues = kept && (*text)[kept - 1] == '\\';
        memmove(end, *text, kept - continues);
        end += kept - continues;
        *text += length + ((*text)[length] == '\n');
    }
    *end = '\0';
    return line + strspn(line, SPACES);
}

/* `*at` is just past the "=". */
static const char *take_value(char **at)
{
    char *value = *at + strspn(*at, SPACES);
    if (value != *at && starts_with_key(value))
        return "";
    bool is_quoted = *value == '"' && strchr(value + 1, '"');
    value += is_quoted;
    char *end = value + strcspn(value, is_quoted ? "\"" : SPACES);
    *at = end + (*end != '\0');
    *end = '\0';
    return strcmp(value, "(null)") == 0 ? "" : value;
}

static void read_pairs(struct reader *reader, char *at, struct record *record)
{
    struct tutti_wiring *wiring = reader->wiring;
    while (*(at += strspn(at, SPACES)) && tutti_wiring_ok(wiring)) {
        if (!starts_with_key(at)) {
            tutti_wiring_refuse(wiring,
                                "line %d: expected KEY=VALUE at '%.40s'; a list has no spaces",
                                record->line, at);
            return;
        }
        char *name = at;
        at = strchr(at, '=') + 1;
        name[strspn(name, LETTERS)] = '\0';
        int key;
        wiring->status = tutti_name_choose(name, "key", key_names, KEY_COUNT, &key, wiring->err);
        if (!tutti_wiring_ok(wiring))
            tutti_error_prefix(wiring->err, "line %d", record->line);
        else if (record->values[key])
            tutti_wiring_refuse(wiring, "line %d: %s is given twice", record->line, name);
        else
            record->values[key] = take_value(&at);
    }
}

static void check_record(struct reader *reader, const struct record *record)
{
    const char *const *values = record->values;
    const char *name = values[SWITCH_NAME] ? values[SWITCH_NAME] : values[BLOCK_NAME];
    bool is_of_scontrol = values[KEY_COUNT - 1];
    if (values[RING_NAME])
        tutti_wiring_refuse(reader->wiring,
                            "line %d: Slurm's rings are not read; give one host's topology, with "
                            "--hosts and --network ring",
                            record->line);
    else if (values[SWITCH_NAME] && values[BLOCK_NAME])
        tutti_wiring_refuse(reader->wiring, "line %d: a line is a switch or a block, not both",
                            record->line);
    else if (name ? !*name
                  : !is_of_scontrol && (values[NODES] || values[SWITCHES] || values[LINK_SPEED]))
        tutti_wiring_refuse(
            reader->wiring,
            "line %d: it has no SwitchName or BlockName; a line that goes on ends with \\",
            record->line);
    else if (name && strpbrk(name, "=" SPACES))
        tutti_wiring_refuse(reader->wiring, "line %d: '%.64s' is not one name", record->line, name);
    else if (name && strlen(name) > TUTTI_HOST_NAME_BYTES)
        tutti_wiring_refuse(reader->wiring, "line %d: a name is past the limit of %d characters",
                            record->line, TUTTI_HOST_NAME_BYTES);
}

/* What stands around a paste: whatever comes first, a code fence, or a shell's prompt. */
static bool is_decoration(const struct reader *reader, const char *line)
{
    return !starts_with_key(line) && (!*line || reader->count == 0 || *line == '`' ||
                                      (!strchr(line, '=') && strpbrk(line, "$@>")));
}

static void read_records(struct reader *reader, char *text)
{
    for (int number = 1; *text && tutti_wiring_ok(reader->wiring);) {
        struct record record = {.line = number};
        char *line = take_line(&text, &number);
        if (tutti_word_starts(line, "include") && isspace((unsigned char)line[strlen("include")]))
            tutti_wiring_refuse(
                reader->wiring,
                "line %d: Include is not followed; give the output of scontrol show topology",
                record.line);
        if (is_decoration(reader, line))
            continue;
        read_pairs(reader, line, &record);
        check_record(reader, &record);
        if (reader->count == 2 * TUTTI_MAX_SWITCHES)
            tutti_wiring_refuse(reader->wiring, "past the limit of %d switches",
                                TUTTI_MAX_SWITCHES);
        else if (TUTTI_RESERVE(reader->records, reader->capacity, reader->count + 1))
            reader->records[reader->count++] = record;
        else
            reader->wiring->status = tutti_fail_memory(reader->wiring->err, "reading a cluster");
    }
}

/* Empty after a failure, and for an absent key. */
static struct tutti_host_names list_names(struct reader *reader, const struct record *record,
                                          enum key key)
{
    struct tutti_wiring *wiring = reader->wiring;
    struct tutti_host_names names = {0};
    if (!tutti_wiring_ok(wiring) || !record->values[key] || !*record->values[key])
        return names;
    wiring->status = tutti_host_names_parse(record->values[key], &names, wiring->err);
    if (!tutti_wiring_ok(wiring)) {
        tutti_error_prefix(wiring->err, "line %d: %s", record->line, key_names[key]);
        names.count = 0;
    }
    return names;
}

static void add_switch(struct reader *reader, struct record *record, const char *name)
{
    uint32_t *number =
        tutti_cabling_counter(reader->cabling, &reader->switch_numbers, name, strlen(name));
    const char *text = record->values[LINK_SPEED];
    int speed = 0;
    if (number && *number)
        tutti_wiring_refuse(reader->wiring, "line %d: %s is defined twice", record->line, name);
    if (text && !tutti_word_to_int(text, 0, INT_MAX, &speed))
        tutti_wiring_refuse(reader->wiring, "line %d: LinkSpeed '%.40s' is not a whole number",
                            record->line, text);
    record->position = tutti_cabling_add_switch(reader->cabling, name);
    if (number && record->position != TUTTI_NONE) {
        *number = record->position + 1;
        reader->cabling->switches[record->position].link_speed = speed;
    }
}

static void add_hosts(struct reader *reader, const struct record *record, int block)
{
    struct tutti_cabling *cabling = reader->cabling;
    struct tutti_host_names names = list_names(reader, record, NODES);
    for (size_t i = 0; i < names.count; i++) {
        int host = tutti_cabling_add_host(cabling, names.names[i]);
        if (host == TUTTI_NONE)
            break;
        if (block && cabling->hosts[host].block)
            tutti_wiring_refuse(reader->wiring, "line %d: %s is in two blocks", record->line,
                                names.names[i]);
        if (block)
            cabling->hosts[host].block = block;
        if (record->position != TUTTI_NONE)
            tutti_cabling_add_port(cabling, (struct tutti_host_port){.host = host,
                                                                     .to_switch = record->position,
                                                                     .to_port = TUTTI_NONE});
    }
    free(names.names);
}

static void add_children(struct reader *reader, const struct record *record)
{
    struct tutti_host_names names = list_names(reader, record, SWITCHES);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.names[i];
        uint32_t *number =
            tutti_cabling_counter(reader->cabling, &reader->switch_numbers, name, strlen(name));
        if (number && *number)
            tutti_cabling_add_trunk(reader->cabling,
                                    (struct tutti_trunk){(int)*number - 1, record->position, 0});
        else
            tutti_wiring_refuse(reader->wiring, "line %d: no line defines the switch %s",
                                record->line, name);
    }
    free(names.names);
}

/* Blocks say which hosts belong together, and not how they are joined. Unless there are switches
 * too, each gets one, under a common one. */
static void add_all(struct reader *reader)
{
    struct record *end = reader->records + reader->count;
    enum key naming = BLOCK_NAME;
    for (struct record *record = reader->records; record < end; record++)
        naming = record->values[SWITCH_NAME] ? SWITCH_NAME : naming;
    for (struct record *record = reader->records; record < end; record++) {
        record->position = TUTTI_NONE;
        if (record->values[naming])
            add_switch(reader, record, record->values[naming]);
    }
    for (struct record *record = reader->records; record < end; record++) {
        const char *const *values = record->values;
        /* For a switch above others, scontrol lists all the hosts below it. */
        bool lists_all_below = values[LEVEL] && values[SWITCHES] && *values[SWITCHES];
        if (values[BLOCK_NAME] || (values[SWITCH_NAME] && !lists_all_below))
            add_hosts(reader, record, values[BLOCK_NAME] ? (int)(record - reader->records) + 1 : 0);
        if (values[SWITCH_NAME])
            add_children(reader, record);
    }
    int top = naming == BLOCK_NAME ? tutti_cabling_add_switch(reader->cabling, "all-blocks") : 0;
    for (int block = 0; block < top; block++)
        tutti_cabling_add_trunk(reader->cabling, (struct tutti_trunk){block, top, 0});
}

void tutti_cabling_read_slurm(struct tutti_cabling *cabling, char *text)
{
    struct reader reader = {.cabling = cabling, .wiring = cabling->wiring};
    read_records(&reader, text);
    if (tutti_wiring_ok(reader.wiring) && reader.records)
        add_all(&reader);
    free(reader.records);
    tutti_counters_free(&reader.switch_numbers);
}
