#include "source/findings.h"

#include <inttypes.h>

struct row_location findings_locate(const struct reader *reader, size_t line) {
    struct row_location location;
    snprintf(location.text, sizeof location.text, "%s", reader->file->path);
    if (reader->is_one_record) return location;
    uint64_t number = reader->line + line;
    if (!reader->format || format_is_text(reader->format))
        text_append(location.text, sizeof location.text, ":%" PRIu64, number);
    else if (reader->started)
        text_append(location.text, sizeof location.text, ": %s %" PRIu64,
                    reader->format->record_noun, number);
    return location;
}

void findings_init(struct findings *findings) {
    *findings = (struct findings){.skipped = json_array(), .doubts = json_array()};
    report_init(&findings->report, NULL);
}

void findings_free(struct findings *findings) {
    report_free(&findings->report);
    survey_free(&findings->survey);
    json_decref(findings->skipped);
    json_decref(findings->doubts);
}

static void add_problem(json_t *texts, const struct reader *reader, const char *outcome,
                        const struct row_problem *problem) {
    if (json_array_size(texts) == BAD_ROWS_SHOWN) return;
    char raw[2048];
    snprintf(raw, sizeof raw, "%s: %s%s", findings_locate(reader, problem->line).text, outcome,
             problem->cause.message);
    json_array_append_new(texts, report_string(raw));
}

void findings_add_block(struct findings *findings, const struct reader *reader,
                        const struct source_block *block) {
    for (size_t i = 0; i < MIN(block->bad_rows, BAD_ROWS_SHOWN); i++)
        add_problem(findings->skipped, reader, "skipped: ", &block->first_bad_rows[i]);
    findings->bad_rows += block->bad_rows;
    if (block->has_rounded_integer && reader->request->features->warns_of_rounding)
        report_warn_once(&findings->report, "rounded integer", "%s: %s",
                         findings_locate(reader, block->rounded_integer.line).text,
                         block->rounded_integer.cause.message);
    if (block->has_warning) add_problem(findings->doubts, reader, "", &block->warning);
}

json_t *findings_summary(const struct findings *findings, const struct reader *reader) {
    return json_pack("{sOsOsosIsOsOsosb}", "notes", findings->report.notes, "topics",
                     findings->report.topics, "description", report_string(reader->description),
                     "bad_rows", (json_int_t)findings->bad_rows, "skipped", findings->skipped,
                     "doubts", findings->doubts, "survey", survey_examples(&findings->survey),
                     "header_only", reader->header_guessed && !reader->rows);
}

static const char *text_of(const json_t *value) {
    return json_is_string(value) ? json_string_value(value) : "";
}

/* The topic of the note with this index, or NULL if it has none. */
static const char *topic_of(const json_t *summary, size_t index) {
    json_t *topics = json_object_get(summary, "topics");
    const char *topic;
    json_t *note;
    json_object_foreach (topics, topic, note) {
        if (json_integer_value(note) == (json_int_t)index) return topic;
    }
    return NULL;
}

static void publish_notes(const json_t *summary, struct report *report) {
    const json_t *notes = json_object_get(summary, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *note = json_array_get(notes, i);
        bool is_warning = json_integer_value(json_array_get(note, 0)) <= LOG_WARNING;
        const char *text = text_of(json_array_get(note, 1));
        const char *topic = topic_of(summary, i);
        if (topic)
            report_warn_once(report, topic, "%s", text);
        else
            report_note(report, is_warning ? LOG_WARNING : LOG_INFO, "%s", text);
    }
}

/* Tells the user how a file was read, unless the file before it was read the same way. */
static void publish_description(const char *description, const char *path, struct report *report,
                                struct earlier_findings *earlier) {
    size_t kept_size = sizeof earlier->description - 1;
    if (!description[0] || strncmp(description, earlier->description, kept_size) == 0) return;
    report_note(report, LOG_INFO, "%s: %s", path, description);
    snprintf(earlier->description, sizeof earlier->description, "%s", description);
}

/* Shows only the first few problems of all the files. */
static void publish_problems(const json_t *texts, uint64_t earlier_count, struct report *report) {
    for (size_t i = 0; i < json_array_size(texts) && earlier_count + i < BAD_ROWS_SHOWN; i++)
        report_note(report, LOG_WARNING, "%s", text_of(json_array_get(texts, i)));
}

void findings_publish(const json_t *summary, const char *path, const struct source_request *request,
                      struct earlier_findings *earlier) {
    struct report *report = request->report;
    publish_notes(summary, report);
    publish_description(text_of(json_object_get(summary, "description")), path, report, earlier);

    publish_problems(json_object_get(summary, "skipped"), earlier->bad_rows, report);
    json_int_t bad_rows = json_integer_value(json_object_get(summary, "bad_rows"));
    earlier->bad_rows += (uint64_t)MAX(bad_rows, 0);
    const json_t *doubts = json_object_get(summary, "doubts");
    publish_problems(doubts, earlier->doubts, report);
    earlier->doubts += json_array_size(doubts);

    if (request->survey)
        survey_add_file(request->survey, json_object_get(summary, "survey"), report);
    if (json_is_true(json_object_get(summary, "header_only"))) earlier->header_only_path = path;
}
