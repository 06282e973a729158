#include "support/xml.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "support/counters.h"
#include "support/expat.h"
#include "support/random.h"

#define MOST_DEPTH 128
#define MOST_ELEMENTS 2000000
/* These two bound the memory of expat, which keeps every attribute name that it has seen, and
 * buffers a whole tag before it reports it. */
#define MOST_ATTRIBUTE_NAMES 4096
#define MOST_TAG_BYTES (1 << 20)
#define WHITE_SPACE " \t\r\n"

struct reader {
    tutti_expat_parser parser;
    struct tutti_element *root, *open;
    int depth, element_count, lines_skipped;
    struct tutti_counters names; /* of attributes, by the address that expat gives each */
    size_t root_end;             /* in the bytes given to expat; 0 until the root closes */
    enum tutti_status status;
    struct tutti_error *err;
};

static int current_line(const struct reader *reader)
{
    return reader->lines_skipped + (int)tutti_expat.GetCurrentLineNumber(reader->parser);
}

static void stop(struct reader *reader, enum tutti_status status)
{
    reader->status = status;
    tutti_expat.StopParser(reader->parser, false);
}

static struct tutti_element *create_element(const char *name, const char **attributes)
{
    size_t bytes = strlen(name) + 2;
    for (const char **text = attributes; *text; text++)
        bytes += strlen(*text) + 1;
    struct tutti_element *element = calloc(1, sizeof *element + bytes);
    if (!element)
        return NULL;
    char *end = stpcpy(element->strings, name);
    for (const char **text = attributes; *text; text++)
        end = stpcpy(end + 1, *text);
    return element;
}

static bool count_names(struct reader *reader, const char **attributes)
{
    for (; *attributes; attributes += 2)
        if (!tutti_counter_at(&reader->names, tutti_mix((uintptr_t)*attributes)))
            return false;
    return true;
}

static void open_element(void *context, const char *name, const char **attributes)
{
    struct reader *reader = context;
    if (++reader->depth > MOST_DEPTH || ++reader->element_count > MOST_ELEMENTS ||
        reader->names.count > MOST_ATTRIBUTE_NAMES) {
        stop(reader,
             tutti_fail(reader->err, TUTTI_ERR_INPUT,
                        "line %d: past the limit of %d elements, nested %d deep, with %d "
                        "names of attributes",
                        current_line(reader), MOST_ELEMENTS, MOST_DEPTH, MOST_ATTRIBUTE_NAMES));
        return;
    }
    struct tutti_element *parent = reader->open;
    struct tutti_element *element =
        count_names(reader, attributes) ? create_element(name, attributes) : NULL;
    if (!element) {
        stop(reader, tutti_fail_memory(reader->err, "reading XML"));
        return;
    }
    element->line = current_line(reader);
    element->parent = parent;
    reader->open = element;
    if (!parent) {
        reader->root = element;
        return;
    }
    *(parent->last_child ? &parent->last_child->next : &parent->first_child) = element;
    parent->last_child = element;
}

static void close_element(void *context, const char *name)
{
    (void)name;
    struct reader *reader = context;
    if (reader->status != TUTTI_OK)
        return;
    reader->open = reader->open->parent;
    if (--reader->depth > 0)
        return;
    reader->root_end = tutti_expat.GetCurrentByteIndex(reader->parser) +
                       tutti_expat.GetCurrentByteCount(reader->parser);
    stop(reader, TUTTI_OK);
}

static void add_text(void *context, const char *text, int length)
{
    struct reader *reader = context;
    struct tutti_element *element = reader->open;
    if (reader->status != TUTTI_OK || !element)
        return;
    for (; !element->text && length > 0 && isspace((unsigned char)*text); length--)
        text++;
    if (length == 0)
        return;
    if (!TUTTI_RESERVE(element->text, element->text_capacity, element->text_length + length + 1) ||
        !element->text) {
        stop(reader, tutti_fail_memory(reader->err, "reading XML"));
        return;
    }
    memcpy(element->text + element->text_length, text, length);
    element->text_length += length;
}

/* Entities and default attributes let a small file expand into a huge one, and no format that we
 * read has them. */
static void open_doctype(void *context, const char *name, const char *system_id,
                         const char *public_id, int has_declarations)
{
    (void)name, (void)system_id, (void)public_id;
    struct reader *reader = context;
    if (has_declarations)
        stop(reader, tutti_fail(reader->err, TUTTI_ERR_INPUT,
                                "line %d: a DOCTYPE with declarations of its own is not read",
                                current_line(reader)));
}

const char *tutti_xml_find(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = strchr(text, '<'); at; at = strchr(at + 1, '<'))
        if (!strncmp(at + 1, name, length) && strchr(WHITE_SPACE "/>", at[1 + length]))
            return at;
    return NULL;
}

/* Returns the first line that starts with "<", and counts the lines before it. */
static const char *skip_preamble(const char *text, int *lines)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        *lines += *line == '\n';
        line += *line == '\n';
        line += strspn(line, " \t");
        if (*line == '<')
            return line;
    }
    *lines = 0;
    return text;
}

static bool has_huge_tag(const char *text, const char *end)
{
    for (const char *next; text < end; text = next + 1) {
        next = memchr(text, '<', end - text);
        next = next ? next : end;
        if (next - text > MOST_TAG_BYTES)
            return true;
    }
    return false;
}

static enum tutti_status read_document(struct reader *reader, const char *text, size_t length)
{
    tutti_expat.SetUserData(reader->parser, reader);
    tutti_expat.SetElementHandler(reader->parser, open_element, close_element);
    tutti_expat.SetCharacterDataHandler(reader->parser, add_text);
    tutti_expat.SetStartDoctypeDeclHandler(reader->parser, open_doctype);
    tutti_expat.Parse(reader->parser, text, (int)length, true);
    TUTTI_TRY(reader->status);

    int error = tutti_expat.GetErrorCode(reader->parser);
    if (error == TUTTI_EXPAT_NO_MEMORY)
        return tutti_fail_memory(reader->err, "reading XML");
    if (reader->open && (error == TUTTI_EXPAT_NO_ELEMENTS || error == TUTTI_EXPAT_UNCLOSED_TOKEN))
        return tutti_fail(reader->err, TUTTI_ERR_INPUT,
                          "line %d: the XML is cut short inside the <%s> of line %d",
                          current_line(reader), reader->open->strings, reader->open->line);
    if (!reader->root_end)
        return tutti_fail(reader->err, TUTTI_ERR_INPUT, "line %d: malformed XML: %s",
                          current_line(reader), tutti_expat.ErrorString(error));
    if (tutti_xml_find(text + reader->root_end, reader->root->strings))
        return tutti_fail(reader->err, TUTTI_ERR_INPUT,
                          "line %d: a second <%s> follows the first; give one document",
                          current_line(reader), reader->root->strings);
    return TUTTI_OK;
}

enum tutti_status tutti_xml_parse(const char *text, size_t length, struct tutti_element **root,
                                  struct tutti_error *err)
{
    if (length > TUTTI_XML_MAX_BYTES || has_huge_tag(text, text + length))
        return tutti_fail(err, TUTTI_ERR_INPUT, "XML past the limit of %zu MiB, or of %d MiB a tag",
                          TUTTI_XML_MAX_BYTES >> 20, MOST_TAG_BYTES >> 20);
    TUTTI_TRY(tutti_expat_load(err));
    struct reader reader = {.parser = tutti_expat.ParserCreate("UTF-8"), .err = err};
    if (!reader.parser)
        return tutti_fail_memory(err, "reading XML");
    const char *start = skip_preamble(text, &reader.lines_skipped);
    enum tutti_status status = read_document(&reader, start, length - (start - text));
    tutti_expat.ParserFree(reader.parser);
    tutti_counters_free(&reader.names);
    if (status == TUTTI_OK)
        *root = reader.root;
    else
        tutti_xml_destroy(reader.root);
    return status;
}

void tutti_xml_destroy(struct tutti_element *root)
{
    for (struct tutti_element *next; root; root = next) {
        next = root->next;
        tutti_xml_destroy(root->first_child);
        free(root->text);
        free(root);
    }
}

bool tutti_element_is(const struct tutti_element *element, const char *name)
{
    return !strcmp(element->strings, name);
}

const struct tutti_element *tutti_element_following(const struct tutti_element *element)
{
    if (element->first_child)
        return element->first_child;
    while (element && !element->next)
        element = element->parent;
    return element ? element->next : NULL;
}

const struct tutti_element *tutti_element_child(const struct tutti_element *element,
                                                const char *name)
{
    TUTTI_EACH_CHILD (child, element)
        if (tutti_element_is(child, name))
            return child;
    return NULL;
}

int tutti_element_count(const struct tutti_element *element, const char *name)
{
    int count = 0;
    TUTTI_EACH_CHILD (child, element)
        count += tutti_element_is(child, name);
    return count;
}

const char *tutti_element_text(const struct tutti_element *element, const char *attribute)
{
    const char *name = strchr(element->strings, '\0') + 1;
    while (*name) {
        const char *value = strchr(name, '\0') + 1;
        if (!strcmp(name, attribute))
            return value;
        name = strchr(value, '\0') + 1;
    }
    return "";
}

enum tutti_status tutti_element_int(const struct tutti_element *element, const char *attribute,
                                    bool required, int least, int most, int *value,
                                    struct tutti_error *err)
{
    const char *text = tutti_element_text(element, attribute);
    if (!*text)
        return required ? tutti_fail(err, TUTTI_ERR_INPUT, "line %d: <%s> has no '%s'",
                                     element->line, element->strings, attribute)
                        : TUTTI_OK;
    char *end;
    long long number = strtoll(text, &end, strpbrk(text, "xX") ? 16 : 10);
    if (end == text || end[strspn(end, WHITE_SPACE)] || number < least || number > most)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "line %d: <%s> has %s=\"%.40s\", not a whole number from %d to %d",
                          element->line, element->strings, attribute, text, least, most);
    *value = (int)number;
    return TUTTI_OK;
}
