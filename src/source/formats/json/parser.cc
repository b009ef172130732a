#include "source/formats/json/parser.h"

#include <simdjson.h>

#include <cstring>
#include <new>

namespace ondemand = simdjson::ondemand;
using simdjson::error_code;

struct json_parser {
    ondemand::parser parser;
};

namespace {

constexpr size_t padding_bytes = 64;
static_assert(simdjson::SIMDJSON_PADDING <= padding_bytes, "parser.h promises only so many");

/* simdjson's reading of one document never gives this, so it stands for the visitor's stop. */
constexpr error_code stopped = simdjson::IO_ERROR;

#define CHECK(call)                                                                                \
    do {                                                                                           \
        error_code failure = (call);                                                               \
        if (failure) return failure;                                                               \
    } while (false)

/* A raw token runs up to the next one, and so includes any white space. */
std::string_view trim_end(std::string_view token) {
    while (!token.empty() && static_cast<unsigned char>(token.back()) <= ' ')
        token.remove_suffix(1);
    return token;
}

/* Passes on a value, unless it is a list or an object, of which it passes on only the bracket. */
inline error_code visit_value(ondemand::value &value, int64_t member, bool is_item,
                              const json_visitor &visitor) {
    std::string_view text = trim_end(value.raw_json_token());
    json_token token = {TOKEN_WORD, is_item, true, nullptr, 0};
    char first = text.empty() ? '\0' : text.front();
    if (first == '[' || first == '{') {
        token.type = is_item ? TOKEN_NESTED : TOKEN_LIST;
    } else if (first == '"') {
        token.type = TOKEN_STRING;
        token.in_input = text.find('\\') == std::string_view::npos;
        if (token.in_input)
            text = text.substr(1, text.size() - 2);
        else
            CHECK(value.get_string().get(text));
    }
    token.data = text.data();
    token.size = text.size();
    return visitor.value(visitor.context, member, &token) ? simdjson::SUCCESS : stopped;
}

error_code visit_items(ondemand::value &value, int64_t member, const json_visitor &visitor) {
    ondemand::array items;
    CHECK(value.get_array().get(items));
    for (auto next : items) {
        CHECK(next.error());
        CHECK(visit_value(next.value_unsafe(), member, true, visitor));
    }
    return simdjson::SUCCESS;
}

/* Container is ondemand::array or ondemand::object. */
template <typename Container>
error_code visit_whole(ondemand::value &value, int64_t member, const json_visitor &visitor) {
    Container container;
    std::string_view text;
    CHECK(value.get(container));
    CHECK(container.raw_json().get(text));
    text = trim_end(text);
    json_token token = {TOKEN_WHOLE, false, true, text.data(), text.size()};
    return visitor.value(visitor.context, member, &token) ? simdjson::SUCCESS : stopped;
}

/* Keys seldom have escapes, and then need no copy. */
error_code read_key(ondemand::field &field, std::string_view &key) {
    const char *start = field.key().raw();
    const char *end = start;
    while (*end != '"' && *end != '\\') end++;
    if (*end == '\\') return field.unescaped_key().get(key);
    key = std::string_view(start, static_cast<size_t>(end - start));
    return simdjson::SUCCESS;
}

error_code visit_members(ondemand::object &object, int64_t parent, const json_visitor &visitor) {
    for (auto next : object) {
        CHECK(next.error());
        ondemand::field &field = next.value_unsafe(); /* a copy would cost a third of the time */
        std::string_view key;
        CHECK(read_key(field, key));
        ondemand::value &value = field.value();
        char first = *value.raw_json_token().data();
        int64_t member =
            visitor.member(visitor.context, parent, key.data(), key.size(), first == '{');
        if (member == MEMBER_SKIP) continue;
        if (member == MEMBER_STOP) return stopped;
        bool is_nested = first == '{' || first == '[';
        if (is_nested && visitor.wants_whole && visitor.wants_whole(visitor.context, member)) {
            CHECK(first == '{' ? visit_whole<ondemand::object>(value, member, visitor)
                               : visit_whole<ondemand::array>(value, member, visitor));
            continue;
        }
        if (first == '{') {
            ondemand::object inner;
            CHECK(value.get_object().get(inner));
            CHECK(visit_members(inner, member, visitor));
            continue;
        }
        CHECK(visit_value(value, member, false, visitor));
        if (first == '[') CHECK(visit_items(value, member, visitor));
    }
    return simdjson::SUCCESS;
}

error_code walk(ondemand::parser &parser, const char *text, size_t size,
                const json_visitor &visitor, bool &has_more) {
    ondemand::document document;
    ondemand::object object;
    CHECK(parser.iterate(text, size, size + padding_bytes).get(document));
    CHECK(document.get_object().get(object));
    CHECK(visit_members(object, MEMBER_ROOT, visitor));
    has_more = document.current_location().error() == simdjson::SUCCESS;
    return simdjson::SUCCESS;
}

const char *explain(error_code failure) {
    switch (failure) {
    case simdjson::UTF8_ERROR: return "it is not valid UTF-8";
    case simdjson::UNCLOSED_STRING: return "a string is not closed";
    case simdjson::UNESCAPED_CHARS: return "a string has a control character that is not escaped";
    case simdjson::STRING_ERROR: return "a string has a wrong escape, or half a surrogate pair";
    case simdjson::INCORRECT_TYPE: return "it is not an object";
    default: return "a bracket, comma, colon or double quote is missing or out of place";
    }
}

} // namespace

json_parser_t *json_parser_new(void) {
    return new (std::nothrow) json_parser;
}

void json_parser_free(json_parser_t *parser) {
    delete parser;
}

json_outcome json_parser_walk(json_parser_t *parser, const char *text, size_t size,
                              const json_visitor *visitor, const char **cause) {
    bool has_more = false;
    error_code failure = walk(parser->parser, text, size, *visitor, has_more);
    if (failure == stopped) return JSON_STOPPED;
    if (failure == simdjson::MEMALLOC) return JSON_NO_MEMORY;
    if (!failure && !has_more) return JSON_WALKED;
    *cause = failure ? explain(failure) : "more follows its object on the same line";
    return JSON_INVALID;
}
