#include "device_code.h"

#include "base/text.h"

/* How well an image suits a GPU, from the worst. */
enum fit { FIT_NONE, FIT_PTX_TOO_NEW, FIT_OLDER_CUBIN, FIT_PTX, FIT_EXACT };

static struct version usable_driver(const struct facts *facts) {
    const struct toolkit *toolkit = facts->cuda.chosen;
    bool compat = toolkit && toolkit->compat && (facts->cuda.compat_in_use || facts->subject.via_agent);
    return compat ? toolkit->version : facts->cuda.driver;
}

static enum fit fit_of(const struct facts *facts, const struct device_image *image) {
    int sm = facts->board.sm;
    bool same_major = image->sm / 10 == sm / 10;
    if (image->sm > sm || (image->target == TARGET_EXACT && image->sm != sm) ||
        (image->target == TARGET_FAMILY && !same_major))
        return FIT_NONE;
    if (image->ptx) {
        struct version driver = usable_driver(facts);
        return driver.parts && version_compare(image->toolkit, driver) > 0 ? FIT_PTX_TOO_NEW : FIT_PTX;
    }
    /* NVIDIA promises that a cubin runs on later GPUs of its major version, but not for Tegra. */
    if (image->sm == sm || (same_major && !board_is_jetson(&facts->board)))
        return FIT_EXACT;
    return same_major ? FIT_OLDER_CUBIN : FIT_NONE;
}

/* The fit of a file's best and worst source files. Each source file runs by its best image. */
static void fit_of_file(const struct facts *facts, const struct device_code *code, enum fit *best, enum fit *worst) {
    enum fit of_unit = FIT_NONE;
    *best = FIT_NONE;
    *worst = FIT_EXACT;
    for (size_t i = 0; i < code->images.count; i++) {
        enum fit fit = fit_of(facts, &code->images.items[i]);
        of_unit = fit > of_unit ? fit : of_unit;
        if (i + 1 < code->images.count && code->images.items[i + 1].unit == code->images.items[i].unit)
            continue;
        *best = of_unit > *best ? of_unit : *best;
        *worst = of_unit < *worst ? of_unit : *worst;
        of_unit = FIT_NONE;
    }
}

static char *targets_phrase(const struct image *file) {
    static const char *const suffixes[] = {"", "f", "a"};
    AUTO_STRV struct strv names = {0};
    VEC_FOREACH(image, file->device.images) {
        char name[32];
        snprintf(name, sizeof name, "%s_%d%s", image->ptx ? "compute" : "sm", image->sm, suffixes[image->target]);
        if (names.count < 64)
            strv_add_unique(&names, name);
    }
    AUTO_FREE char *list = strv_join(&names, ", ");
    return xformat("%s has code for %s", basename(file->path), list);
}

/* Adds the finding for a program whose device code cannot be judged, and says whether it did. */
static bool nothing_to_judge(const struct program_facts *program, const char *id, struct findings *findings) {
    size_t images = 0;
    VEC_FOREACH(file, program->files) {
        images += file->image.device.images.count;
        if (file->image.device.garbled) {
            findings_add(findings, id, STATE_UNKNOWN, "The device code of %s cannot be read",
                         basename(file->image.path))
                ->essential = true;
            return true;
        }
    }
    if (!images)
        findings_add(findings, id, STATE_SKIP, "The program has no device code of its own");
    return !images;
}

void check_device_targets(const struct facts *facts, const struct program_facts *program, struct findings *findings) {
    if (nothing_to_judge(program, "program.sm", findings))
        return;
    int sm = facts->board.sm;
    enum fit by_file = FIT_EXACT;
    enum fit by_unit = FIT_EXACT;
    const char *culprit = NULL;
    AUTO_STRV struct strv evidence = {0};
    VEC_FOREACH(file, program->files) {
        if (!file->image.device.images.count)
            continue;
        enum fit best = FIT_NONE;
        enum fit worst = FIT_NONE;
        fit_of_file(facts, &file->image.device, &best, &worst);
        if (!culprit || best < by_file)
            culprit = basename(file->image.path);
        by_file = best < by_file ? best : by_file;
        by_unit = worst < by_unit ? worst : by_unit;
        strv_take(&evidence, targets_phrase(&file->image));
    }

    const char *id = "program.sm";
    struct finding *finding = NULL;
    if (!sm)
        finding = findings_add(findings, id, STATE_UNKNOWN, "The GPU's compute capability is not known");
    else if (by_file == FIT_NONE)
        finding = findings_add(findings, id, STATE_FAIL, "%s has no code that this GPU (sm_%d) can run", culprit, sm);
    else if (by_file == FIT_PTX_TOO_NEW)
        finding =
            findings_add(findings, id, STATE_FAIL, "For this GPU (sm_%d), %s has only PTX that is newer than driver %s",
                         sm, culprit, RELEASE(usable_driver(facts)));
    else if (by_unit <= FIT_PTX_TOO_NEW)
        finding =
            findings_add(findings, id, STATE_WARN,
                         "Some source files have no code for this GPU (sm_%d); their kernels will not launch", sm);
    else if (by_unit == FIT_OLDER_CUBIN)
        finding = findings_add(
            findings, id, STATE_WARN,
            "The code is for an earlier GPU than sm_%d; NVIDIA does not promise that it runs on a Jetson", sm);
    else
        finding = findings_add(findings, id, STATE_PASS, "It has %s for sm_%d",
                               by_unit == FIT_PTX ? "PTX that the driver compiles" : "code", sm);
    strv_extend(&finding->evidence, evidence.items);
    /* A desktop GPU's is known only by a trial. */
    finding->essential = facts->gpu.layout != GPU_PCI;
    if (!sm)
        finding_advise(finding, "Ask a board, with 'jetson-debug inspect --board BOARD PROGRAM'.");
    if (sm && by_file == FIT_PTX_TOO_NEW)
        finding->symptom = "the provided PTX was compiled with an unsupported toolchain";
    if (finding->state >= STATE_WARN) {
        finding_advise(finding, "Add -gencode arch=compute_%d,code=sm_%d to nvcc's flags, or with CMake:", sm, sm);
        strv_format(&finding->commands, "cmake -DCMAKE_CUDA_ARCHITECTURES=%d .", sm);
    }
}

/* The newest CUDA release that the user's own files show. Sets *source to where it showed. */
static struct version runtime_of(const struct program_facts *program, char **source) {
    struct version newest = {0};
    VEC_FOREACH(file, program->files) {
        struct version before = newest;
        VEC_FOREACH(image, file->image.device.images)
            if (version_compare(image->toolkit, newest) > 0)
                newest = image->toolkit;
        STRV_FOREACH(name, file->image.needed) {
            struct version linked = version_parse(after_prefix(*name, "libcudart.so."), NULL);
            /* From CUDA 11 the name keeps only the major version: all of 11.x is libcudart.so.11.0. */
            if (linked.major >= 11)
                linked = (struct version){1, linked.major, 0, 0};
            if (version_compare(linked, newest) > 0)
                newest = linked;
        }
        if (version_compare(newest, before) > 0)
            *source = file->image.path;
    }
    return newest;
}

void check_cuda_runtime(const struct facts *facts, const struct program_facts *program, struct findings *findings) {
    const char *id = "program.cuda-runtime";
    char *source = program_image(program)->path;
    struct version runtime = runtime_of(program, &source);
    struct version driver = usable_driver(facts);
    if (!runtime.parts) {
        if (!nothing_to_judge(program, id, findings))
            findings_add(findings, id, STATE_UNKNOWN, "The program does not show which CUDA built it");
        return;
    }
    struct finding *finding = NULL;
    /* From CUDA 11, a runtime runs on every driver of its major version. */
    bool runs = runtime.major >= 11 ? runtime.major <= driver.major : version_compare(runtime, driver) <= 0;
    if (!driver.parts) {
        finding = findings_add(findings, id, STATE_UNKNOWN, "Built with CUDA %s; the driver's version is not known",
                               RELEASE(runtime));
    } else if (runs) {
        finding = findings_add(findings, id, STATE_PASS, "Built with CUDA %s, which driver %s can run",
                               RELEASE(runtime), RELEASE(driver));
    } else {
        finding = findings_add(findings, id, STATE_FAIL, "Built with CUDA %s, which driver %s cannot run",
                               RELEASE(runtime), RELEASE(driver));
        finding_advise(finding, "Build it with CUDA %s.", RELEASE(driver));
        const struct toolkit *toolkit = facts->cuda.chosen;
        if (toolkit && toolkit->compat && toolkit->version.major >= runtime.major && !facts->subject.via_agent)
            finding_advise(finding, "Or put %s on LD_LIBRARY_PATH, as a session does.", toolkit->compat);
    }
    strv_format(&finding->evidence, "%s shows CUDA %s", basename(source), RELEASE(runtime));
}

void check_device_debug(const struct program_facts *program, struct findings *findings) {
    if (nothing_to_judge(program, "program.device-debug", findings))
        return;
    AUTO_STRV struct strv evidence = {0};
    bool any_debug = false;
    bool all_lines = true;
    VEC_FOREACH(file, program->files) {
        size_t debug = 0;
        size_t lines = 0;
        size_t all = file->image.device.images.count;
        VEC_FOREACH(image, file->image.device.images) {
            debug += image->debug;
            lines += image->debug || image->line_info;
        }
        any_debug |= debug > 0;
        all_lines &= lines == all;
        if (debug < all)
            strv_format(&evidence, "%s was built %s", basename(file->image.path),
                        debug          ? "with -G only in part"
                        : lines == all ? "with -lineinfo, without -G"
                                       : "without -G");
    }
    if (!evidence.count) {
        findings_add(findings, "program.device-debug", STATE_PASS, "Kernels built with -G");
        return;
    }
    struct finding *finding = findings_add(findings, "program.device-debug", STATE_WARN, "%s",
                                           any_debug   ? "Some kernels were built without -G"
                                           : all_lines ? "The kernels have only -lineinfo: lines show, variables do not"
                                                       : "The kernels were built without -G");
    strv_extend(&finding->evidence, evidence.items);
    finding_advise(finding, "Add -G to nvcc's flags. CMake's Debug build gives only -g, so add it there too:");
    strv_add(&finding->commands, "cmake -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CUDA_FLAGS_DEBUG='-g -G' .");
}
