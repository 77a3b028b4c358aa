"""A library to preload, which notes a run's syncs and renames, and kills it at one if told to."""

import os
import subprocess

SOURCE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void note(const char* call, const char* path) {
  const char* rank = getenv("OMPI_COMM_WORLD_RANK");
  FILE* notes = fopen(getenv("CALLS_FILE"), "a");
  fprintf(notes, "%s %s %s\n", rank ? rank : "0", call, path);
  fclose(notes);
}

static int synced(const char* call, int descriptor) {
  char link[64], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, sizeof path - 1) > 0) note("sync", path);
  const char* ending = getenv("DISK_IS_FULL_AT");
  if (ending && strstr(path, ending)) return errno = ENOSPC, -1;
  return ((int (*)(int))dlsym(RTLD_NEXT, call))(descriptor);
}

int fsync(int descriptor) { return synced("fsync", descriptor); }
int fdatasync(int descriptor) { return synced("fdatasync", descriptor); }

int rename(const char* from, const char* to) {
  static int moves;
  if (strstr(from, ".part") || strstr(to, ".old")) {
    const char* fatal = getenv("KILL_AT_MOVE");
    if (fatal && moves++ == atoi(fatal)) raise(SIGKILL);
    note("rename", to);
  }
  return ((int (*)(const char*, const char*))dlsym(RTLD_NEXT, "rename"))(from, to);
}
"""


def build_library(folder):
    library = folder / "file_calls.so"
    command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-o", library, "-ldl"]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    return library
