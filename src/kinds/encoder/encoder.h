/* encoder: the fields of a click log, and what has been fitted for them. */
#pragma once
#include <math.h>

#include "base/strtab.h"
#include "kinds/clicks/clicks.h"

/* In the order that they have in a row. Each is named as its config key is. */
enum field_type {
    FIELD_CATEGORICAL,
    FIELD_HOUR,
    FIELD_BUCKETIZED,
    FIELD_HASHED,
    FIELD_CROSSED,
    FIELD_DENSE,
    FIELD_TYPES
};
extern const char *const field_type_names[FIELD_TYPES];

enum { HOURS = 24 };

struct field {
    enum field_type type;
    json_t *name;
    json_t *columns;      /* the names of those that it reads: several if it is crossed */
    uint32_t size;        /* its number of ids; 0 if dense */
    struct strtab values; /* categorical: the value of id 1, and so on */
    double bounds[2];     /* bucketized */
};

struct encoder {
    struct field *fields;
    size_t count;
    enum dense_transform transform;
};

/* Leaves it unfitted. Call encoder_free after success or failure. */
int encoder_from_keys(struct encoder *encoder, const struct clicks_settings *settings,
                      const char **culprit, struct error *err);

/* Appends a field, whose type may not come before that of the last. */
int encoder_add(struct encoder *encoder, enum field_type type, const char *name, uint32_t size,
                struct error *err);

/* Refuses a group whose ids, with that of padding, would not fit in int32. */
int encoder_check_sizes(const struct encoder *encoder, struct error *err);
size_t encoder_count(const struct encoder *encoder, enum field_type type);
void encoder_free(struct encoder *encoder);

static inline enum clicks_group field_group(const struct field *field) {
    return field->type == FIELD_DENSE    ? GROUP_DENSE
           : field->type >= FIELD_HASHED ? GROUP_WIDE
                                         : GROUP_DEEP;
}

static inline const char *field_name(const struct field *field) {
    return json_string_value(field->name);
}

/* For a value that is NaN if missing. The allowance puts a decimal such as 0.57 on its edge, which
 * binary rounding may have moved it off. */
static inline uint32_t field_bucket(const struct field *field, double value) {
    uint32_t buckets = field->size - 1;
    double low = field->bounds[0], high = field->bounds[1];
    if (isnan(value)) return buckets;
    if (value <= low || high <= low) return 0;
    double place = (value - low) * buckets / (high - low) + 1e-9;
    return place < buckets ? (uint32_t)place : buckets - 1;
}
