#include "elf/frames.h"

#include <dlfcn.h>
#include <dwarf.h>

#include "base/path.h"
#include "base/text.h"

/* The C++ library has the demangler, and is there wherever a C++ program is. */
static char *demangled(const char *name) {
    static char *(*demangle)(const char *, char *, size_t *, int *);
    void *library = demangle || !after_prefix(name, "_Z") ? NULL : dlopen("libstdc++.so.6", RTLD_NOW);
    if (library)
        demangle = (char *(*)(const char *, char *, size_t *, int *))dlsym(library, "__cxa_demangle");
    AUTO_FREE char *unversioned = name ? xstrndup(name, min_size(strcspn(name, "@"), 1000)) : NULL;
    char *plain = demangle && after_prefix(name, "_Z") ? demangle(unversioned, NULL, NULL, NULL) : NULL;
    return plain ? plain : TAKE(unversioned);
}

static const char *text_of(Dwarf_Die *entry, unsigned name) {
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &(Dwarf_Attribute){0}));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name) {
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(entry, name, &(Dwarf_Attribute){0}), &number);
    return number;
}

struct source_place {
    const char *folder, *file;
    int line;
};

static void add_frame(const json_t *frame, const char *function, struct source_place place, bool inlined,
                      json_t *frames) {
    AUTO_FREE char *name = demangled(function);
    json_t *copy = json_deep_copy(frame);
    json_set_text(copy, "function", name);
    json_set_text(copy, "file", place.file && place.folder ? UNDER(place.folder, place.file) : place.file);
    json_object_set_new(copy, "line", place.file ? json_integer(place.line) : json_null());
    json_object_set_new(copy, "inlined", json_boolean(inlined));
    json_array_append_new(frames, copy);
}

void frames_describe(Dwfl_Module *module, Dwarf_Addr address, const json_t *frame, json_t *frames) {
    struct source_place place = {0};
    Dwarf_Addr bias = 0;
    Dwarf_Files *files = NULL;
    AUTO_FREE Dwarf_Die *innermost = NULL;
    AUTO_FREE Dwarf_Die *scopes = NULL;
    Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias);
    place.file = dwfl_lineinfo(dwfl_module_getsrc(module, address), NULL, &place.line, NULL, NULL, NULL);
    place.folder = unit ? text_of(unit, DW_AT_comp_dir) : NULL;
    /* The first call leads into an inlined function's own definition, and the second to those that called it. */
    int count =
        unit && dwarf_getscopes(unit, address - bias, &innermost) > 0 && dwarf_getsrcfiles(unit, &files, NULL) == 0
            ? dwarf_getscopes_die(innermost, &scopes)
            : 0;
    for (int i = 0; i < count; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        const char *name = text_of(&scopes[i], DW_AT_linkage_name);
        add_frame(frame, name ? name : text_of(&scopes[i], DW_AT_name), place, true, frames);
        place.file = dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
        place.line = (int)number_of(&scopes[i], DW_AT_call_line);
    }
    add_frame(frame, module ? dwfl_module_addrname(module, address) : NULL, place, false, frames);
}
