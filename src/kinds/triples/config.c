/* config: the config keys and stream options of triples. */
#include "kinds/triples/triples.h"

const char *const side_names[] = {"tail", "head", "both", NULL};

#define KEY(field) OPTION(struct triples_settings, field)

static const struct option_spec setting_table[] = {
    {KEY(head), OPTION_TEXT, .help = "the head column, if not head, subject or source"},
    {KEY(relation), OPTION_TEXT, .help = "the relation column, if not relation or predicate"},
    {KEY(tail), OPTION_TEXT, .help = "the tail column, if not tail, object or target"},
    {KEY(entity_map), OPTION_LIST, .help = "a file of names and ids that numbers the entities",
     .paths = true},
    {KEY(relation_map), OPTION_LIST, .help = "the same for the relations", .paths = true},
    {KEY(triples_as), OPTION_CHOICE, "names", .help = "what the triples hold: names or ids",
     OPTION_WORDS("names", "ids")},
    {0},
};

#define STREAM_OPTION(field) OPTION(struct triples_plan, field)

/* The splits differ only in their defaults, and in the sides that they take. */
/* clang-format off */
#define OPTIONS(negatives_default, side_default, side_help, mask_default) {                        \
    {STREAM_OPTION(negatives), OPTION_INT, negatives_default,                                      \
     .help = "entities that replace one side, or all", .max = INT32_MAX, OPTION_WORDS("all")},     \
    {STREAM_OPTION(side), OPTION_CHOICE, side_default,                                             \
     .help = (side_help), .words = side_names},                                                    \
    {STREAM_OPTION(chunk_size), OPTION_INT, "1",                                                   \
     .help = "neighbouring rows that share their negatives", .min = 1, .max = INT32_MAX},          \
    {STREAM_OPTION(exclude), OPTION_CHOICE, "none",                                                \
     .help = "what is never drawn: none, positive or known",                                       \
     OPTION_WORDS("none", "positive", "known")},                                                   \
    {STREAM_OPTION(mask_known), OPTION_BOOL, mask_default,                                         \
     .help = "mask the negatives that make a true triple"},                                        \
    {STREAM_OPTION(weights), OPTION_BOOL, "false", .help = "add subsampling weights"},             \
    {STREAM_OPTION(partition), OPTION_CHOICE, "random",                                            \
     .help = "how ranks share the triples: random or relation",                                    \
     OPTION_WORDS("random", "relation")},                                                          \
    {STREAM_OPTION(fraction), OPTION_FRACTION, "1",                                                \
     .help = "the share of the triples to use", .min = 1},                                         \
    {0},                                                                                           \
}
/* clang-format on */

static const struct option_spec train_options[] =
    OPTIONS("64", "both", "which is replaced: head, tail or both in turn", "false");
static const struct option_spec evaluation_options[] =
    OPTIONS("all", NULL, "which is replaced: head or tail; required", "true");

static int check(const void *given, const struct source_settings *source, const char **culprit,
                 struct error *err) {
    const struct triples_settings *settings = given;
    *culprit = "header";
    return settings->head || settings->relation || settings->tail
               ? source_settings_check_named(source, err)
               : 0;
}

const struct kind triples_kind = {
    .name = "triples",
    .settings = setting_table,
    .settings_size = sizeof(struct triples_settings),
    .check = check,
    .index = triples_index,
    .verify = triples_verify,
    .mapped_lookups = (const char *const[]){"entity", "relation", NULL},
    .layout = 0,
    .options = {train_options, evaluation_options, evaluation_options},
    .context_size = sizeof(struct triples_plan),
    .plan = triples_plan,
    .row_lengths = triples_row_lengths,
    .fill = triples_fill,
};
