/* status: prints the daemon's datasets, its clients, and its streams by job and rank. */
#pragma once
#include "ctl/command.h"

command_print_fn status_print;

/* Asks for the status, and prints it as command_print_reply does. */
int status_show(const struct invocation *call, command_print_fn *print, struct error *err);
