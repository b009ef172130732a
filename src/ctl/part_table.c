#include "ctl/part_table.h"

#include "ctl/command.h"

static void print_name(FILE *out, const json_t *part) {
    fprintf(out, "  %s\n", excerpt(span_of(command_text_in(part, "name"))).text);
}

void part_table_print_passes(FILE *out, const json_t *parts) {
    fprintf(out, "%6s %8s %9s  %-32s  PART\n", "SOURCE", "WEIGHT", "PASSES", "FINGERPRINT");
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        fprintf(out, "%6zu %7.3f%% %9.3f  %s", i, 100 * command_number_in(part, "weight"),
                command_number_in(part, "passes"),
                excerpt(span_of(command_text_in(part, "fingerprint"))).text);
        print_name(out, part);
    }
}

void part_table_print_rows(FILE *out, const json_t *parts) {
    fprintf(out, "%8s %14s  PART\n", "WEIGHT", "ROWS");
    for (size_t i = 0; i < json_array_size(parts); i++) {
        const json_t *part = json_array_get(parts, i);
        fprintf(out, "%7.3f%% %14.0f", 100 * command_number_in(part, "weight"),
                command_number_in(part, "samples_sent"));
        print_name(out, part);
    }
}
