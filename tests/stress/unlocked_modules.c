// Preloaded under ThreadSanitizer, which stops every thread and then lists the loaded libraries for
// each report, even a suppressed one. That never ends if a stopped thread is inside a callback of
// dl_iterate_phdr, so this one calls back after the loader's lock is released. The stress program
// unloads no library, so the copies stay good.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>

enum { MOST = 32 };
typedef int Callback(struct dl_phdr_info *, size_t, void *);

struct Modules {
    int count;
    struct dl_phdr_info each[MOST];
};

static int copy(struct dl_phdr_info *info, size_t size, void *data) {
    struct Modules *modules = data;
    if (modules->count == MOST || size < sizeof *info) abort();
    modules->each[modules->count++] = *info;
    return 0;
}

int dl_iterate_phdr(Callback *callback, void *data) {
    static int (*_Atomic real)(Callback *, void *);
    if (!real) real = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    struct Modules modules;
    modules.count = 0;
    real(copy, &modules);
    int answer = 0;
    for (int at = 0; at < modules.count && !answer; at++)
        answer = callback(&modules.each[at], sizeof *modules.each, data);
    return answer;
}
