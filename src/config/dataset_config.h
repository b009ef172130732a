/* dataset_config: one dataset's config keys, checked and typed. */
#pragma once
#include "kinds/kind.h"

struct recipe {
    const struct kind *kind;
    struct source_keys source;
    void *keys;       /* the kind's own */
    json_t *given;    /* as the config has them */
    json_t *resolved; /* in one spelling, with defaults: what the index cache is keyed by */
};

/* On failure *culprit is the key at fault. Call recipe_free after success or failure. */
int recipe_read(struct recipe *recipe, json_t *given, const char **culprit, struct error *err);
void recipe_free(struct recipe *recipe);
