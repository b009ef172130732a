/* encoder: a list of fields, each of which turns cells of a row into one id, one dense value or
 * a list of ids.
 *
 * A kind makes an encoder from its settings. If the encoder has dictionaries or buckets, they are
 * then learnt from rows (fitting.h) or loaded from a file (encoder_file.h). After that it does not
 * change, and any number of threads may encode with it (rows.h). */
#pragma once
#include <math.h>

#include "base/strtab.h"
#include "kinds/encoder/settings.h"
#include "store/writer.h"

/* An encoder's fields are in this order. Each type has the name of its config key. */
enum field_type {
    FIELD_CATEGORICAL,
    FIELD_HOUR,
    FIELD_BUCKETIZED,
    FIELD_HASHED,
    FIELD_CROSSED,
    FIELD_DENSE,
    FIELD_LIST,
    FIELD_TYPES
};
extern const char *const field_type_names[FIELD_TYPES];

/* The inputs of a wide-and-deep model. The fields of the deep group can share an embedding table,
 * and so can those of the wide one. Each list stands alone. */
enum field_group { GROUP_DEEP, GROUP_WIDE, GROUP_DENSE, GROUP_LIST, GROUP_COUNT };
extern const char *const field_group_names[GROUP_COUNT];

enum {
    ENCODER_FIELD_LIMIT = 4096,
    ENCODER_LIST_LIMIT = 256, /* of those fields, how many may be lists */
    HOURS_PER_DAY = 24,
    FIELD_UNKNOWN_ID = 0, /* of a value that a field's dictionary lacks */
};

struct field {
    enum field_type type;
    json_t *name;
    json_t *columns;          /* the names of the columns that it reads: several if it is crossed */
    uint32_t size;            /* its number of ids; 0 if it is dense */
    struct strtab dictionary; /* if it has one: string n is the value whose id is n + 1 */
    double low, high;         /* if bucketized: the range that the buckets divide */

    /* The field whose dictionary gives this one its ids: itself, or the one that a list shares.
     * NULL if the ids come from no dictionary. */
    const struct field *dictionary_owner;
    uint32_t capacity; /* the size of its own dictionary, however full; 0 if that is not fixed */
    size_t first_word; /* where its id or ids are in an encoded row (rows.h) */

    /* Only for a list. Without a dictionary_owner, its values are hashed. */
    uint32_t max_length;
    json_t *separator;          /* or NULL */
    const struct field *shared; /* the earlier field whose ids and size it has, or NULL */
};

/* A zeroed struct has no fields. The encoder owns everything in its fields. */
struct encoder {
    struct field *fields;
    size_t count;
    enum dense_transform transform;
};

/* Makes an encoder that is not yet fitted. On failure *culprit is the config key at fault. Call
 * encoder_free after success or failure. */
int encoder_from_settings(struct encoder *encoder, const struct encoder_settings *settings,
                          const char **culprit, struct error *err);
void encoder_free(struct encoder *encoder);

/* Appends a field other than a list. Its type may not come before that of the last field. */
int encoder_add(struct encoder *encoder, enum field_type type, const char *name, uint32_t size,
                struct error *err);

/* Appends a list. settings is an object of max_length, separator, and size or share. */
int encoder_add_list(struct encoder *encoder, const char *name, const json_t *settings,
                     struct error *err);

/* Sets the size of a field that owns a dictionary, and of the lists that share it. */
void encoder_resize(struct encoder *encoder, const struct field *owner, uint32_t size);

/* Applies the setting 'capacity'. */
int encoder_set_capacities(struct encoder *encoder, const struct encoder_settings *settings,
                           struct error *err);

/* Batches name columns after the lists, so this puts those names into the fingerprint. */
int encoder_write_list_names(const struct encoder *encoder, store_writer_t *writer,
                             const char *group, struct error *err);

/* The number of 32-bit words that the fields take in an encoded row. */
size_t encoder_words(const struct encoder *encoder);

/* Refuses an encoder if the ids of a group, and one more for padding, would not fit in int32. */
int encoder_check_sizes(const struct encoder *encoder, struct error *err);

/* The number of fields of one type. */
size_t encoder_count(const struct encoder *encoder, enum field_type type);

/* Whether any field has a dictionary or buckets. */
bool encoder_needs_fitting(const struct encoder *encoder);

static inline enum field_group field_group(const struct field *field) {
    if (field->type == FIELD_LIST) return GROUP_LIST;
    if (field->type == FIELD_DENSE) return GROUP_DENSE;
    if (field->type == FIELD_HASHED || field->type == FIELD_CROSSED) return GROUP_WIDE;
    return GROUP_DEEP;
}

static inline bool field_owns_dictionary(const struct field *field) {
    return field->dictionary_owner == field;
}

static inline const char *field_name(const struct field *field) {
    return json_string_value(field->name);
}

/* Binary rounding can put a decimal such as 0.57 just below the bucket that starts there. Adding
 * this fraction of a bucket moves it back. */
#define BUCKET_TOLERANCE 1e-9

/* The id of a value in a bucketized field. A missing value is NaN, and gets the last id. */
static inline uint32_t field_bucket(const struct field *field, double value) {
    uint32_t buckets = field->size - 1;
    if (isnan(value)) return buckets;
    if (value <= field->low || field->high <= field->low) return 0;
    double position =
        (value - field->low) * buckets / (field->high - field->low) + BUCKET_TOLERANCE;
    return position < buckets ? (uint32_t)position : buckets - 1;
}
