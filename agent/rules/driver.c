/* Whether libcuda can be loaded, and is one for this GPU. */
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "flags.h"
#include "rules/rules.h"
#include "wording.h"

#define ID "cuda.driver"

static void advise_driver(const struct facts *facts, struct finding *finding, const char *package) {
    if (facts->board.container)
        advise_runtime(facts, finding);
    else if (!board_is_jetson(&facts->board))
        finding_advise(finding, "Install NVIDIA's driver.");
    else if (facts->board.apt && facts->board.l4t.parts && facts->board.l4t.major < 32)
        finding_advise(finding, "Apply the L4T driver package again; this release has no apt repository.");
    else
        advise_install(facts, finding, package, "tegra-libraries-cuda");
}

static void tell_missing(const struct facts *facts, struct findings *findings) {
    const struct driver_facts *driver = &facts->cuda.libraries;
    struct finding *finding =
        findings_add(findings, ID, STATE_FAIL, "%slibcuda.so.1 is missing", driver->unlinked ? "The link " : "");
    if (driver->unlinked) {
        strv_format(&finding->evidence, "Found %s", driver->unlinked);
        finding_advise(finding, "The driver is there. Make the link by which programs find it.");
        strv_format(&finding->commands, "sudo ln -sf libcuda.so.1.1 %s/libcuda.so.1 && sudo ldconfig",
                    FOLDER_OF(driver->unlinked));
    } else {
        strv_add(&finding->evidence, "Neither the loader's path nor any release's driver folder has it");
        advise_driver(facts, finding, driver->packaged ? "--reinstall nvidia-l4t-cuda" : "nvidia-l4t-cuda");
    }
}

static void advise_path(const struct driver_facts *driver, struct finding *finding) {
    if (driver->entry) {
        finding_advise(finding, "Take %s out of %s.", FOLDER_OF(driver->libcuda), driver->entry);
        if (!streq(driver->entry, "LD_LIBRARY_PATH"))
            strv_add(&finding->commands, "sudo ldconfig");
    } else if (driver->misfit) {
        finding_advise(finding,
                       "Remove the package that has brought it, such as libnvidia-compute, and run 'sudo ldconfig'.");
        strv_format(&finding->commands, "dpkg -S %s", QUOTED(PATH("*%s", driver->libcuda)));
    } else {
        finding_advise(finding, "Remove that name for the stub.");
        strv_format(&finding->commands, "sudo rm %s && sudo ldconfig", QUOTED(driver->libcuda));
    }
}

static struct finding *judge(const struct facts *facts, struct findings *findings) {
    const struct driver_facts *driver = &facts->cuda.libraries;
    struct finding *finding = NULL;
    if (driver->state == LIBCUDA_STUB) {
        finding = findings_add(findings, ID, STATE_FAIL, "The loader takes the toolkit's stub for the driver");
        finding->symptom = "CUDA driver is a stub library";
        advise_path(driver, finding);
    } else if (driver->state == LIBCUDA_MISFIT) {
        /* A session puts that folder first. */
        bool is_passed = facts->subject.via_agent && facts->cuda.chosen && facts->cuda.chosen->compat;
        finding = findings_add(findings, ID, is_passed ? STATE_WARN : STATE_FAIL,
                               "The loader takes a libcuda.so.1 for %s, which cannot drive this GPU", driver->misfit);
        finding->symptom = "no CUDA-capable device is detected";
        advise_path(driver, finding);
    } else if (driver->state == LIBCUDA_EMPTY || driver->state == LIBCUDA_NOT_ELF) {
        finding = findings_add(findings, ID, STATE_FAIL, "libcuda.so.1 is %s",
                               driver->state == LIBCUDA_EMPTY ? "an empty file" : "not a library");
        finding->symptom = "libcuda.so.1: file too short";
        advise_driver(facts, finding, "--reinstall nvidia-l4t-cuda");
    } else if (driver->state == LIBCUDA_GARBLED) {
        finding = findings_add(findings, ID, STATE_UNKNOWN, "libcuda.so.1 is there, but cannot be read as a library");
        finding_advise(finding, "Reinstall the driver's libraries if the trial fails.");
        strv_add(&finding->commands, "jetson-debug check --prove");
    } else if (driver->lacks.count) {
        AUTO_FREE char *names = strv_join(&driver->lacks, ", ");
        bool vital = strstr(names, "libnvrm") || strstr(names, "libnvos");
        finding =
            findings_add(findings, ID, vital ? STATE_FAIL : STATE_WARN, "libcuda loads %s, which is missing", names);
        advise_driver(facts, finding, vital ? "--reinstall nvidia-l4t-core" : "nvidia-l4t-3d-core");
    } else if (driver->state == LIBCUDA_UNLISTED) {
        finding = findings_add(findings, ID, STATE_WARN, "libcuda.so.1 is not on the loader's path");
        advise_listing(finding, driver->libcuda, "libcuda");
    }
    return finding ? finding : findings_add(findings, ID, STATE_PASS, "libcuda.so.1 is installed");
}

void rules_driver(const struct facts *facts, struct findings *findings) {
    if (!facts->cuda.libraries.libcuda)
        tell_missing(facts, findings);
    else if (!fail_if_closed(facts, &facts->libcuda_file, R_OK, ID, findings))
        strv_format(&judge(facts, findings)->evidence, "Found %s", facts->cuda.libraries.libcuda);
}
