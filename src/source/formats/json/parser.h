/* parser: walks through one JSON object, by way of simdjson, which is C++. It passes on the members
 * that a visitor asks for, and skips the others without checking them. Numbers are passed on as
 * they are written, so that they convert exactly as the same text in CSV does. One thread at a time
 * may use a parser. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum json_token_type {
    TOKEN_STRING,
    TOKEN_WORD,   /* a number, true, false or null, or whatever else stands outside quotes */
    TOKEN_LIST,   /* the start of a list, whose items follow as tokens with is_item set */
    TOKEN_NESTED, /* an item that is a list or an object; its text is its opening bracket */
    TOKEN_WHOLE,  /* a list or an object with all its text, of which only the depth is checked */
};

struct json_token {
    enum json_token_type type;
    bool is_item;
    bool in_input; /* otherwise the text lasts only until the parser's next object */
    const char *data;
    size_t size;
};

/* A visitor gives a number, from 0, to each member that it wants. These are its other answers. */
enum { MEMBER_SKIP = -1, MEMBER_STOP = -2 };
enum { MEMBER_ROOT = -1 }; /* the parent of the outermost members */

struct json_visitor {
    void *context;
    /* If a wanted member is an object, its own members follow, with its number as their parent. */
    int64_t (*member)(void *context, int64_t parent, const char *key, size_t size, bool is_object);
    bool (*value)(void *context, int64_t member, const struct json_token *token); /* false stops */
    /* Whether a wanted member's list or object should come as one token. May be NULL. */
    bool (*wants_whole)(void *context, int64_t member);
};

enum json_outcome { JSON_WALKED, JSON_STOPPED, JSON_INVALID, JSON_NO_MEMORY };

typedef struct json_parser json_parser_t;

json_parser_t *json_parser_new(void); /* NULL if out of memory */
void json_parser_free(json_parser_t *parser);

/* 64 bytes past the end of the text must be readable. The caller must limit how deeply the text is
 * nested. For JSON_INVALID, *cause is a sentence that says why. */
enum json_outcome json_parser_walk(json_parser_t *parser, const char *text, size_t size,
                                   const struct json_visitor *visitor, const char **cause);

#ifdef __cplusplus
}
#endif
