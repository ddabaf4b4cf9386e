/* Whether a program can start on the board, and whether its CPU code can be debugged. */

#include "base/path.h"
#include "base/text.h"
#include "device_code.h"
#include "rules/rules.h"

static bool check_arch(const struct program_facts *program, struct findings *findings) {
    const struct image *image = program_image(program);
    const char *name = basename(image->path);
    const char *machine = machine_name(image->machine);
    struct finding *finding = NULL;
    if (image->state != IMAGE_SOUND) {
        finding = findings_add(findings, "program.arch", STATE_FAIL, "Cannot run %s: %s", image->path, image->fault);
        finding->symptom = NULL;
        finding_advise(finding, image->state == IMAGE_GARBLED ? "Build or copy it again."
                                                              : "Name a compiled program that the account can read.");
    } else if (!image->loadable || (program->launching && image->soname && !image->interpreter)) {
        finding = findings_add(findings, "program.arch", STATE_FAIL, "%s is not a linked program", name);
        finding_advise(finding, "Name the executable, not an object file, library or core dump.");
    } else if (!program->board_machine) {
        finding = findings_add(findings, "program.arch", STATE_UNKNOWN,
                               "%s is for %s; the board's processor is not known", name, machine);
        finding->essential = true;
    } else if (image->machine != program->board_machine || !image->wide) {
        finding = findings_add(findings, "program.arch", STATE_FAIL, "%s is for %s, but the board is %s", name, machine,
                               machine_name(program->board_machine));
        finding_advise(
            finding,
            "Build it on the board, or with a cross compiler (for a Jetson, nvcc -ccbin aarch64-linux-gnu-g++).");
    } else if (program->execute_error) {
        finding = findings_add(findings, "program.arch", STATE_FAIL, "%s is not executable: %s", image->path,
                               strerror(-program->execute_error));
        finding->symptom = "Permission denied";
        finding_advise(finding, "Make it executable, on a file system that is not mounted noexec.");
        strv_format(&finding->commands, "chmod +x %s", QUOTED(image->path));
    } else {
        finding = findings_add(findings, "program.arch", STATE_PASS, "%s is for %s", name, machine);
    }
    return finding->state != STATE_FAIL;
}

/* The loader takes any library for this processor, whatever GPU that is for. */
static bool check_misfits(const struct facts *facts, const struct program_facts *program, struct findings *findings) {
    struct version toolkit = facts->cuda.chosen ? facts->cuda.chosen->version : facts->cuda.driver;
    VEC_FOREACH(file, program->files) {
        bool is_driver = file->resolved && after_prefix(basename(file->image.path), "libcuda.so");
        const char *misfit = is_driver ? driver_misfit(file->resolved, &file->image, &facts->board)
                             : file->resolved && board_has_nvgpu(&facts->board) && toolkit.major < 13 &&
                                     strstr(file->resolved, "/targets/sbsa-linux/")
                                 ? "servers (SBSA)"
                                 : NULL;
        if (!misfit)
            continue;
        struct finding *finding = findings_add(findings, "program.libraries", is_driver ? STATE_FAIL : STATE_WARN,
                                               "%s is for %s, and not for this GPU", file->image.path, misfit);
        finding->symptom = is_driver ? "no CUDA-capable device is detected"
                                     : "no kernel image is available for execution on the device";
        finding_advise(finding,
                       "Have the program load JetPack's own: take that folder off its RPATH and the library path.");
        return true;
    }
    return false;
}

static void check_libraries(const struct facts *facts, const struct program_facts *program, bool can_start,
                            struct findings *findings) {
    if (!can_start) {
        findings_add(findings, "program.libraries", STATE_SKIP, "The file cannot start here in any case");
    } else if (!program->missing.count) {
        if (!check_misfits(facts, program, findings))
            findings_add(findings, "program.libraries", STATE_PASS, "All %zu of its libraries are there",
                         program->files.count - 1);
    } else {
        struct finding *finding =
            findings_add(findings, "program.libraries", STATE_FAIL, "%s", program->missing.items[0]);
        for (size_t i = 1; i < min_size(program->missing.count, 50); i++)
            strv_add(&finding->evidence, program->missing.items[i]);
        const char *place = facts->container ? "image" : "board";
        const char *there = facts->container ? "in the image" : "on the board";
        if (program->needs_newer_system)
            finding_advise(
                finding,
                "It was built against newer libraries than the %s has. Build it %s, or against the %s's sysroot.",
                place, there, place);
        else
            finding_advise(finding, "Install the library %s, or send your own with 'jetson-debug run --send FILE'.",
                           there);
    }
}

static void check_host_debug(const struct image *image, struct findings *findings) {
    if (image->debug_info) {
        findings_add(findings, "program.host-debug", STATE_PASS, "Built with -g");
        return;
    }
    struct finding *finding = findings_add(findings, "program.host-debug", STATE_WARN,
                                           "%s was built without -g, or stripped", basename(image->path));
    strv_add(&finding->evidence, image->debug_link
                                     ? "It points to a separate debug file, which the host's debugger must find"
                                     : "It has no .debug_info section");
    if (after_prefix(image->path, "/bin/") || after_prefix(image->path, "/usr/bin/") ||
        after_prefix(image->path, "/usr/sbin/")) {
        finding_advise(finding, "It is the system's. Your own libraries can be debugged in it all the same; its "
                                "-dbgsym package has its own symbols.");
        return;
    }
    finding_advise(finding, "Add -g (nvcc's -G does not imply it). With CMake, use a Debug build.");
    strv_add(&finding->commands, "cmake -DCMAKE_BUILD_TYPE=Debug .");
}

static void check_copy(const struct program_facts *program, struct findings *findings) {
    if (program->copy == COPY_NOT_COMPARED) {
        findings_add(findings, "program.stale", STATE_SKIP, "There is no hash to compare with");
    } else if (program->copy == COPY_SAME) {
        findings_add(findings, "program.stale", STATE_PASS, "The board's copy is the host's file");
    } else {
        struct finding *finding =
            findings_add(findings, "program.stale", STATE_FAIL, "The board's copy is not the file that the host has");
        strv_format(&finding->evidence, "%s has another SHA-256", program_image(program)->path);
        finding_advise(finding, "Copy the new build to the board. 'jetson-debug run' does that by itself.");
    }
}

void rules_program(const struct facts *facts, const struct program_facts *program, struct findings *findings) {
    bool can_start = check_arch(program, findings);
    if (program_image(program)->state != IMAGE_SOUND)
        return;
    check_libraries(facts, program, can_start, findings);
    check_device_targets(facts, program, findings);
    check_cuda_runtime(facts, program, findings);
    check_host_debug(program_image(program), findings);
    check_device_debug(program, findings);
    check_copy(program, findings);
}
