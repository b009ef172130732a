/* What every cmocka program here includes. cmocka.h needs the four standard headers before it. */
#pragma once
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Starts a test. test_units.py finds the tests by this macro at the start of a line. */
#define UNIT(name) static void name(void **state __attribute__((unused)))

/* Defines main for a list of tests. Given a test's name as its argument, it runs only that test. */
#define UNIT_MAIN(...)                                                                             \
    int main(int argc, char **argv) {                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        if (argc > 1) cmocka_set_test_filter(argv[1]);                                             \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }
