/* socket_file: the file of a Unix socket, which a daemon that was killed leaves behind. */
#pragma once
#include "base/error.h"

/* Fails unless the path is free, or holds only the socket of a program that has ended. */
int socket_file_check_unused(const char *path, struct error *err);

/* Listens at path, with the permissions and the group of the socket at model_path. Returns a
 * non-blocking descriptor, or a negative errno. It changes the umask for a moment, so no other
 * thread may be creating files. */
int socket_file_listen_like(const char *path, const char *model_path, struct error *err);
