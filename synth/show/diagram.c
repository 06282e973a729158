#include "synth/show/diagram.h"

#include <inttypes.h>
#include <math.h>

#include "support/array.h"
#include "synth/policy.h"
#include "synth/show/link_shape.h"
#include "synth/show/markup.h"

#define CUT_COLOUR "#d1342f"
#define MISSING_COLOUR "#d400c4"
#define SLOW_COLOUR "#f58a00"

enum { SMALLEST_FONT = 9, LARGEST_FONT = 14, KEY_PITCH = 24, LISTED_ANOMALIES = 4 };

/* If the bound rests on one cut, the links that cross it are the limit. If it rests on the dual of
 * a linear program, they are the links with a positive dual value. */
static void mark_bound(struct tutti_diagram *diagram, const struct tutti_cost_bound *bound)
{
    const struct tutti_topology *topology = diagram->topology;
    const struct tutti_cut *cut = bound->cut_count == 1 ? bound->cuts : NULL;
    for (int i = 0; cut && i < cut->node_count; i++)
        diagram->is_inside[cut->nodes[i]] = true;
    for (int link = 0; link < topology->link_count; link++) {
        bool from = diagram->is_inside[topology->links[link].from];
        bool to = diagram->is_inside[topology->links[link].to];
        if (!bound->prices) {
            diagram->is_limiting[link] = cut && from != to && from == cut->outward;
            continue;
        }
        diagram->is_limiting[link] = bound->prices[link] > 0;
        for (int at = topology->limit_start[link]; at < topology->limit_start[link + 1]; at++)
            diagram->is_limiting[link] |=
                bound->prices[topology->link_count + topology->link_limits[at]] > 0;
    }
}

/* page.js colours links by the same rule. */
static void print_colour(FILE *stream, double share)
{
    if (share > 0)
        fprintf(stream, "rgb(%.0f,%.0f,%.0f)", 150 - 140 * share, 210 - 140 * share,
                240 - 80 * share);
    else
        fputs("#e2e2e2", stream);
}

static double stroke_of(const struct tutti_diagram *diagram, int link)
{
    double kb_per_s = (double)diagram->topology->links[link].kb_per_s;
    return diagram->widest_stroke * fmax(sqrt(kb_per_s / (double)diagram->widest_kb_per_s), 0.55);
}

static bool has_arrowheads(const struct tutti_diagram *diagram)
{
    return diagram->widest_stroke > 3.5 && diagram->layout.kind != TUTTI_LAYOUT_HOSTS;
}

static void print_link_shape(FILE *stream, const struct tutti_diagram *diagram, int link)
{
    const struct tutti_link *ends = &diagram->topology->links[link];
    double stroke = stroke_of(diagram, link);
    tutti_link_shape_print(stream, &diagram->layout,
                           (struct tutti_link_shape){ends->from, ends->to,
                                                     stroke / 2 + 0.2 * diagram->widest_stroke,
                                                     has_arrowheads(diagram) ? 2 * stroke : 0});
}

/* Beneath all links, and as one pale layer, so that a cut of hundreds hides none of their loads. */
static void draw_cut(FILE *stream, const struct tutti_diagram *diagram, int end)
{
    fputs("<g stroke='" CUT_COLOUR "' opacity='0.5'>\n", stream);
    for (const int *link = diagram->usage.order; link < diagram->usage.order + end; link++) {
        if (*link >= diagram->topology->link_count || !diagram->is_limiting[*link])
            continue;
        fputs("<path class='cut' ", stream);
        print_link_shape(stream, diagram, *link);
        fprintf(stream, " stroke-width='%.1f'/>\n", 1.8 * stroke_of(diagram, *link) + 3);
    }
    fputs("</g>\n", stream);
}

static void draw_link(FILE *stream, const struct tutti_diagram *diagram, int link)
{
    const struct tutti_link *ends = &diagram->topology->links[link];
    fprintf(stream, "<path class='link' data-ends='%d,%d' stroke-width='%.1f' ", ends->from,
            ends->to, stroke_of(diagram, link));
    if (has_arrowheads(diagram))
        fputs("marker-end='url(#head)' ", stream);
    print_link_shape(stream, diagram, link);
    fputs(" stroke='", stream);
    print_colour(stream, diagram->usage.share[link]);
    fputs("'><title>", stream);
    tutti_markup_text(
        stream, "%s -> %s, %g GB/s: %s %s in all", diagram->topology->nodes[ends->from].name,
        diagram->topology->nodes[ends->to].name, (double)ends->kb_per_s / TUTTI_KB_PER_GB,
        tutti_usage_amount(&diagram->usage, link).text, tutti_usage_unit(&diagram->usage));
    fputs("</title></path>\n", stream);
}

/* The busiest come last, so that they lie on top. */
static void draw_links(FILE *stream, const struct tutti_diagram *diagram)
{
    int link_count = diagram->topology->link_count, end = 0;
    for (int count = 0; count < TUTTI_MIN(link_count, TUTTI_SHOW_MOST_DRAWN_LINKS);)
        count += diagram->usage.order[end++] < link_count;
    draw_cut(stream, diagram, end);
    while (end-- > 0)
        if (diagram->usage.order[end] < link_count)
            draw_link(stream, diagram, diagram->usage.order[end]);
}

static const char *style_of(const struct tutti_anomaly *anomaly)
{
    return anomaly->kind == TUTTI_ANOMALY_SLOW_LINK ? "stroke='" SLOW_COLOUR "' stroke-width='7'"
                                                    : "stroke='" MISSING_COLOUR
                                                      "' stroke-width='5' stroke-dasharray='7 4'";
}

/* A short link is easily overlooked, so the nodes at its ends get a halo. */
static void draw_halo(FILE *stream, const struct tutti_spot *spot, const char *colour)
{
    double margin = 6 + 0.15 * spot->radius;
    fprintf(stream, "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' rx='%.1f' fill='%s'/>",
            spot->x - spot->half_width - margin, spot->y - spot->radius - margin,
            2 * (spot->half_width + margin), 2 * (spot->radius + margin), spot->radius + margin,
            colour);
}

/* Above all links and on a white band, so that it shows in the densest picture. */
static void draw_anomaly(FILE *stream, const struct tutti_diagram *diagram,
                         const struct tutti_anomaly *anomaly)
{
    const char *colour = anomaly->kind == TUTTI_ANOMALY_SLOW_LINK ? SLOW_COLOUR : MISSING_COLOUR;
    char text[512];
    tutti_anomaly_describe(anomaly, diagram->topology, text, sizeof text);
    fputs("<g class='anomaly'><title>", stream);
    tutti_markup_text(stream, "%s", text);
    fputs("</title>", stream);
    if (anomaly->kind != TUTTI_ANOMALY_FEWER_LINKS) {
        for (int layer = 0; layer < 2; layer++) {
            fprintf(stream, "<path %s ",
                    layer ? style_of(anomaly) : "stroke='#fff' stroke-width='11'");
            tutti_link_shape_print(stream, &diagram->layout,
                                   (struct tutti_link_shape){.from = anomaly->from, anomaly->to});
            fputs("/>", stream);
        }
        draw_halo(stream, &diagram->layout.spots[anomaly->to], colour);
    }
    draw_halo(stream, &diagram->layout.spots[anomaly->from], colour);
    fputs("</g>\n", stream);
}

/* Outside the circle and along its radius, but never upside down. */
static void draw_radial_name(FILE *stream, const char *name, const struct tutti_spot *spot)
{
    double degrees = fmod(spot->angle * 180 / M_PI, 360);
    double outside = TUTTI_LAYOUT_CIRCLE_RADIUS + spot->radius + 11;
    double room = TUTTI_LAYOUT_WIDTH / 2.0 - outside;
    double size = fmax(SMALLEST_FONT, floor(fmin(fmin(LARGEST_FONT, 2.2 * spot->radius),
                                                 room / fmax(tutti_markup_width(name, 1), 1))));
    fprintf(stream,
            "<text transform='rotate(%.1f)' x='%.1f' dy='0.35em' text-anchor='%s' "
            "font-size='%.0f'>",
            degrees + (degrees < 180 ? -90 : 90), degrees < 180 ? outside : -outside,
            degrees < 180 ? "start" : "end", size);
    tutti_markup_text(stream, "%s", tutti_markup_fit(name, size, room).text);
    fputs("</text>", stream);
}

static void draw_centred(FILE *stream, const char *text, const struct tutti_spot *spot, double size)
{
    fprintf(stream, "<text x='%.1f' y='%.1f' dy='0.35em' font-size='%.1f'>", spot->x, spot->y,
            size);
    tutti_markup_text(stream, "%s", text);
    fputs("</text>", stream);
}

static void draw_labels(FILE *stream, const struct tutti_layout *layout,
                        const struct tutti_node *node, const struct tutti_spot *spot)
{
    const char *name = tutti_layout_name(layout, node);
    if (node->rank == TUTTI_NONE) {
        if (spot->has_label)
            draw_centred(stream, tutti_markup_shorten(name, TUTTI_MARKUP_NAME_CHARACTERS).text,
                         spot, TUTTI_MARKUP_SMALL_FONT);
        return;
    }
    char number[16];
    snprintf(number, sizeof number, "%d", node->rank);
    double size = fmin(fmax(0.8 * spot->radius, SMALLEST_FONT),
                       1.8 * spot->radius / tutti_markup_width(number, 1));
    if (spot->radius >= 7 && size >= 7)
        draw_centred(stream, number, spot, size);
    if (spot->has_label)
        draw_radial_name(stream, name, spot);
}

static void draw_node(FILE *stream, const struct tutti_diagram *diagram, int position)
{
    static const char *const fills[] = {[TUTTI_NODE_RANK] = "#fff",
                                        [TUTTI_NODE_SWITCH] = "#d5dae0",
                                        [TUTTI_NODE_RELAY] = "#f3dc96",
                                        [TUTTI_NODE_AGGREGATOR] = "#a6dcb0"};
    const struct tutti_node *node = &diagram->topology->nodes[position];
    const struct tutti_spot *spot = &diagram->layout.spots[position];
    bool is_inside = diagram->is_inside[position], is_rank = node->rank != TUTTI_NONE;
    fputs("<g class='node'><title>", stream);
    tutti_markup_text(stream, "%s (%s)", node->name, tutti_node_kind_names[node->kind]);
    fprintf(stream,
            "</title><rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' rx='%.1f' fill='%s' "
            "stroke='%s' stroke-width='%.1f'/>",
            spot->x - spot->half_width, spot->y - spot->radius, 2 * spot->half_width,
            2 * spot->radius, is_rank ? spot->radius : spot->radius / 5,
            is_inside && is_rank ? "#fbdcda" : fills[node->kind], is_inside ? CUT_COLOUR : "#444",
            fmax(0.6, spot->radius / (is_inside ? 9 : 16)));
    draw_labels(stream, &diagram->layout, node, spot);
    fputs("</g>\n", stream);
}

static void draw_panel(FILE *stream, const struct tutti_panel *panel)
{
    fprintf(stream,
            "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' rx='8' fill='#f5f7fa' "
            "stroke='#dde2e8'/><text x='%.1f' y='%.1f' text-anchor='start' fill='#555'>",
            panel->left, panel->top, panel->width, panel->height, panel->left + 8,
            panel->top + (panel->has_caption_below ? panel->height - 6 : 16));
    tutti_markup_text(stream, "%s", tutti_markup_fit(panel->caption, 13, panel->width - 12).text);
    fputs("</text>\n", stream);
}

/* Writes a line of the key's notes after its sample of a stroke, if `stream` is not NULL. */
static void add_note(FILE *stream, int *line, const char *style, const char *text)
{
    int y = ++*line * KEY_PITCH;
    if (!stream)
        return;
    if (style)
        fprintf(stream, "<path d='M0 %dh29' %s/>", y, style);
    fprintf(stream, "<text x='%d' y='%d'>", style ? 36 : 0, y + 5);
    tutti_markup_text(stream, "%s", tutti_markup_fit(text, 15, TUTTI_LAYOUT_WIDTH - 60).text);
    fputs("</text>\n", stream);
}

/* Returns the number of lines. With `stream` NULL it only counts them. */
static int draw_notes(FILE *stream, const struct tutti_diagram *diagram)
{
    const struct tutti_anomalies *anomalies = &diagram->anomalies;
    int lines = 0, left_out = diagram->topology->link_count - TUTTI_SHOW_MOST_DRAWN_LINKS;
    char text[512];
    for (size_t i = 0; i < TUTTI_MIN(anomalies->count, LISTED_ANOMALIES); i++) {
        tutti_anomaly_describe(&anomalies->items[i], diagram->topology, text, sizeof text);
        add_note(stream, &lines, style_of(&anomalies->items[i]), text);
    }
    if (anomalies->count > LISTED_ANOMALIES)
        add_note(stream, &lines, NULL, "More missing or slow links are marked in the picture.");
    if (diagram->layout.grid.axis_count > 2)
        add_note(stream, &lines, NULL,
                 "A diagonal link leads to the same position in the next layer (right) or the "
                 "previous one (left).");
    snprintf(text, sizeof text, "%d less busy links are not drawn.", left_out);
    if (left_out > 0)
        add_note(stream, &lines, NULL, text);
    return lines;
}

static void draw_key(FILE *stream, const struct tutti_diagram *diagram)
{
    static const struct {
        double share;
        const char *meaning;
    } keys[] = {{0, "idle"}, {0.25, "25% busy"}, {0.6, "60%"}, {1, "100%"}};
    fprintf(stream, "<g transform='translate(20 %.0f)' stroke-width='6' font-size='15'>",
            diagram->layout.height + KEY_PITCH / 2.0);
    for (size_t i = 0; i < TUTTI_LENGTH(keys); i++) {
        fprintf(stream, "<path d='M%zu 0h29' stroke='", 135 * i);
        print_colour(stream, keys[i].share);
        fprintf(stream, "'/><text x='%zu' y='5'>%s</text>", 135 * i + 36, keys[i].meaning);
    }
    fputs("<path d='M540 0h29' stroke='" CUT_COLOUR "' stroke-opacity='0.5'/>"
          "<text x='576' y='5'>the limiting cut</text>",
          stream);
    draw_notes(stream, diagram);
    fputs("</g>\n", stream);
}

void tutti_diagram_draw(FILE *stream, const struct tutti_diagram *diagram)
{
    fprintf(stream,
            "<marker id='head' viewBox='0 0 4 4' refX='0.8' refY='2' markerWidth='2.4' "
            "markerHeight='2.4' orient='auto'><path d='M0 0L4 2L0 4z' fill='#555'/></marker>\n"
            "<g transform='translate(%d %.1f)' text-anchor='middle'>\n",
            TUTTI_LAYOUT_WIDTH / 2, diagram->layout.height / 2);
    for (int i = 0; i < diagram->layout.panel_count; i++)
        draw_panel(stream, &diagram->layout.panels[i]);
    fputs("<g fill='none'>\n", stream);
    draw_links(stream, diagram);
    for (size_t i = 0; i < diagram->anomalies.count; i++)
        draw_anomaly(stream, diagram, &diagram->anomalies.items[i]);
    fputs("</g>\n", stream);
    for (int node = 0; node < diagram->topology->node_count; node++)
        draw_node(stream, diagram, node);
    fputs("</g>\n", stream);
    draw_key(stream, diagram);
}

enum tutti_status tutti_diagram_make(const struct tutti_algorithm *algorithm,
                                     const struct tutti_cost_bound *bound,
                                     struct tutti_diagram *diagram, struct tutti_error *err)
{
    const struct tutti_topology *topology = algorithm->topology;
    *diagram = (struct tutti_diagram){
        .topology = topology,
        .is_inside = tutti_array_create(topology->node_count, sizeof *diagram->is_inside),
        .is_limiting = tutti_array_create(topology->link_count, sizeof *diagram->is_limiting),
    };
    TUTTI_TRY(tutti_usage_measure(algorithm, &diagram->usage, err));
    if (!diagram->is_inside || !diagram->is_limiting ||
        !tutti_layout_make(topology, &diagram->layout) ||
        !tutti_anomalies_find(topology, &diagram->layout.grid, &diagram->anomalies))
        return tutti_fail_memory(err, "drawing a topology");
    mark_bound(diagram, bound);
    for (int link = 0; link < topology->link_count; link++)
        diagram->widest_kb_per_s =
            TUTTI_MAX(diagram->widest_kb_per_s, topology->links[link].kb_per_s);
    double for_size = diagram->layout.spots[topology->rank_nodes[0]].radius / 5;
    double for_count =
        (diagram->layout.kind == TUTTI_LAYOUT_CIRCLE ? 42 : 55) / sqrt(topology->link_count + 1.0);
    diagram->widest_stroke = fmax(0.8, fmin(for_size, for_count));
    diagram->height = (int)diagram->layout.height + (draw_notes(NULL, diagram) + 1) * KEY_PITCH + 6;
    return TUTTI_OK;
}

void tutti_diagram_clear(struct tutti_diagram *diagram)
{
    tutti_usage_free(&diagram->usage);
    tutti_layout_clear(&diagram->layout);
    free(diagram->anomalies.items);
    free(diagram->is_inside);
    free(diagram->is_limiting);
}
