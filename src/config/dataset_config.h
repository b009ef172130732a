/* dataset_config: one dataset's config keys, checked and typed. */
#pragma once
#include "kinds/kind.h"

struct dataset_config {
    /* A dataset has one of these two. A published one has no sources and no settings. */
    const struct kind *kind;
    const char *published; /* the path or URL in its key `index` */

    struct source_settings source;
    /* For each of the source's lists of files that is a side table. */
    struct side_source {
        struct source_settings settings;
        json_t *resolved;
    } side_sources[FILE_LISTS];
    void *settings;  /* the kind's own */
    json_t *readers; /* a list of the clients' names that may use it; NULL for anyone */

    /* The keys that decide what goes into the index, which are all but readers. */
    json_t *given;    /* as the config has them */
    json_t *resolved; /* in one spelling and with defaults; the name of the index comes from this */
};

extern const struct option_spec access_setting_table[];
extern const struct option_spec published_setting_table[];

/* Expands the environment variables in the paths of a dataset's keys, in place. Do so only once,
 * before dataset_config_read. On failure *culprit is the key at fault. */
int dataset_config_expand(json_t *given, const char *folder, const char **culprit,
                          struct error *err);

/* On failure *culprit is the key at fault. Call dataset_config_free after success or failure. */
int dataset_config_read(struct dataset_config *dataset_config, json_t *given, const char **culprit,
                        struct error *err);
void dataset_config_free(struct dataset_config *dataset_config);

/* The pretrained tokenizer that the keys name. Its `tokenizer` is NULL if there is none. */
struct subwords_keys dataset_config_subwords(const struct dataset_config *dataset_config);
