#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "flags.h"
#include "rules/rules.h"
#include "wording.h"

static void check_toolkit(const struct facts *facts, struct findings *findings) {
    const struct cuda_facts *cuda = &facts->cuda;
    const struct toolkit *toolkit = cuda->chosen;
    struct finding *finding = NULL;
    if (!toolkit && facts->container && !cuda->toolkits.count) {
        finding = findings_add(findings, "cuda.toolkit", STATE_SKIP, "The image has no CUDA toolkit");
    } else if (!toolkit && cuda->configured.path && !cuda->lent) {
        finding = findings_add(findings, "cuda.toolkit", STATE_SKIP,
                               "No toolkit is needed: the configuration names a server");
    } else if (!toolkit) {
        finding = findings_add(findings, "cuda.toolkit", STATE_FAIL, "%s",
                               cuda->toolkits.count ? "The toolkit that was asked for is not installed"
                                                    : "No CUDA toolkit is installed");
        strv_add(&finding->evidence, "Looked at /usr/local/cuda, /usr/local/cuda-X.Y and the 'toolkit' setting");
        advise_install(facts, finding, BRIEF(versioned_package("cuda-toolkit", cuda->driver)), "cuda-gdb");
    } else if (toolkit->garbled || !toolkit->version.parts) {
        finding = findings_add(findings, "cuda.toolkit", STATE_UNKNOWN, "Cannot read the version of %s", toolkit->path);
        strv_add(&finding->evidence, toolkit->garbled ? toolkit->garbled : "It has no version.json or version.txt");
        finding_advise(finding, "Reinstall the toolkit.");
    } else if (toolkit->for_servers) {
        finding = findings_add(findings, "cuda.toolkit", STATE_WARN,
                               "CUDA %s is the build for servers (SBSA), whose libraries have no code for this GPU",
                               RELEASE(toolkit->version));
        finding->symptom = "CUBLAS_STATUS_ALLOC_FAILED";
        finding_advise(finding, facts->board.container
                                    ? "Use an image that was made for L4T."
                                    : "Install the toolkit from JetPack's repository, and not from the one for SBSA.");
    } else if (cuda->default_link != LINK_GOOD) {
        finding = findings_add(findings, "cuda.toolkit", STATE_WARN, "CUDA %s is installed, but /usr/local/cuda %s",
                               RELEASE(toolkit->version),
                               cuda->default_link == LINK_MISSING ? "is missing" : "leads to no toolkit");
        finding_advise(finding, "Build tools look there. Sessions work without it.");
        strv_format(&finding->commands, "sudo ln -sfnT %s /usr/local/cuda", QUOTED(toolkit->path));
    } else {
        finding = findings_add(findings, "cuda.toolkit", STATE_PASS, "CUDA %s is installed", RELEASE(toolkit->version));
    }
    VEC_FOREACH(each, cuda->toolkits)
        strv_format(&finding->evidence, "CUDA %s is in %s", RELEASE(each->version), each->path);
}

static void advise_image(const struct facts *facts, struct finding *finding) {
    const struct toolkit *toolkit = facts->cuda.chosen;
    AUTO_FREE char *compat = versioned_package(toolkit->compat_package, toolkit->version);
    /* r36.4.0 is the last tag of NVIDIA's images for L4T. From JetPack 7 a Jetson takes those for servers. */
    struct version l4t = facts->board.l4t;
    l4t = l4t.major == 36 && l4t.minor >= 4 ? (struct version){3, 36, 4, 0} : l4t;
    AUTO_FREE char *image = l4t.major >= 38 ? xformat("an image with CUDA %s or older", RELEASE(facts->cuda.driver))
                                            : xformat("an image for L4T r%s, with CUDA %s or older", RELEASE(l4t),
                                                      RELEASE(facts->cuda.driver));
    AUTO_FREE char *line = l4t.major >= 38
                               ? xformat("image: nvidia/cuda:%s.0-runtime-ubuntu24.04", RELEASE(facts->cuda.driver))
                               : xformat("image: NAME:r%s", FULL_VERSION(l4t));
    if (toolkit->compat_accepted && !toolkit->wrong_compat)
        finding_advise(finding, "Install %s in the image. Or:", compat);
    advise_flag(finding, image, line);
}

static void check_newer_toolkit(const struct facts *facts, struct findings *findings) {
    const struct cuda_facts *cuda = &facts->cuda;
    const struct toolkit *toolkit = cuda->chosen;
    AUTO_FREE char *versions =
        xformat("Toolkit %s is newer than driver %s", RELEASE(toolkit->version), RELEASE(cuda->driver));
    struct finding *finding = NULL;
    if (toolkit->compat && (cuda->compat_in_use || facts->subject.via_agent)) {
        finding = findings_add(findings, "cuda.versions", STATE_PASS, "%s; %s %s", versions,
                               cuda->compat_in_use ? "the driver in use is that in" : "a session uses the driver in",
                               toolkit->compat);
    } else if (toolkit->compat && facts->container) {
        AUTO_FREE char *flag = xformat("-e LD_LIBRARY_PATH=%s", toolkit->compat);
        AUTO_FREE char *line = xformat("environment: [\"LD_LIBRARY_PATH=%s\"]", toolkit->compat);
        finding =
            findings_add(findings, "cuda.versions", STATE_WARN, "%s, and %s is not in use", versions, toolkit->compat);
        advise_flag(finding, flag, line);
    } else if (toolkit->compat) {
        AUTO_FREE char *path = shell_quote(toolkit->compat);
        finding =
            findings_add(findings, "cuda.versions", STATE_WARN, "%s, and %s is not in use", versions, toolkit->compat);
        finding_advise(
            finding,
            facts->subject.process
                ? "Start the process again with it on the library path."
                : "Put it on the library path of the debugger and the program. 'jetson-debug run' does that for you.");
        strv_format(&finding->commands, "export LD_LIBRARY_PATH=%s${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}", path);
    } else {
        AUTO_FREE char *package = versioned_package("cuda-toolkit", cuda->driver);
        finding = findings_add(findings, "cuda.versions",
                               toolkit->version.major > cuda->driver.major ? STATE_FAIL : STATE_WARN, "%s", versions);
        if (facts->board.container) {
            advise_image(facts, finding);
        } else if (facts->board.apt && toolkit->compat_accepted && !toolkit->wrong_compat) {
            advise_install(facts, finding, BRIEF(versioned_package(toolkit->compat_package, toolkit->version)), "");
            finding_advise(finding, "Or go back to %s.", package);
        } else {
            finding_advise(finding, "Use the toolkit that was made for this driver.");
            advise_install(facts, finding, package, "cuda-toolkit");
        }
    }
    if (toolkit->wrong_compat)
        strv_format(&finding->evidence, "The driver in %s is not one for this GPU, so it is not used",
                    toolkit->wrong_compat);
    strv_format(&finding->evidence, "L4T %s has the driver for CUDA %s", FULL_VERSION(facts->board.l4t),
                RELEASE(cuda->driver));
    strv_format(&finding->evidence, "CUDA %s is in %s", RELEASE(toolkit->version), toolkit->path);
}

static void check_versions(const struct facts *facts, struct findings *findings) {
    const struct cuda_facts *cuda = &facts->cuda;
    if (!cuda->chosen)
        findings_add(findings, "cuda.versions", STATE_SKIP, "There is no toolkit to compare with the driver");
    else if (!cuda->chosen->version.parts || cuda->chosen->garbled)
        findings_add(findings, "cuda.versions", STATE_UNKNOWN, "The toolkit's version is not known");
    else if (!cuda->driver.parts)
        findings_add(findings, "cuda.versions", STATE_UNKNOWN,
                     "Toolkit %s; the driver's version is not known until --prove asks it",
                     RELEASE(cuda->chosen->version));
    else if (version_compare(cuda->chosen->version, cuda->driver) <= 0)
        findings_add(findings, "cuda.versions", STATE_PASS, "Toolkit %s, driver %s", RELEASE(cuda->chosen->version),
                     RELEASE(cuda->driver));
    else
        check_newer_toolkit(facts, findings);
}

void rules_cuda(const struct facts *facts, struct findings *findings) {
    rules_driver(facts, findings);
    check_toolkit(facts, findings);
    check_versions(facts, findings);
}
