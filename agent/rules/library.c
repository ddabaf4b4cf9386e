/* A library that a log says is missing: whether the board has it, and where it comes from. */
#include "base/path.h"
#include "base/text.h"
#include "flags.h"
#include "rules/rules.h"
#include "wording.h"

/* By the start of the name. @ stands for CUDA's release. */
static const char *const packages[][2] = {
    {"libnvdla_compiler.", "nvidia-l4t-dla-compiler"},
    {"libnvcudla.", "nvidia-l4t-cuda"},
    {"libnvrm", "nvidia-l4t-core"},
    {"libnvos.", "nvidia-l4t-core"},
    {"libnvmedia", "nvidia-l4t-multimedia"},
    {"libnvbufsurface.", "nvidia-l4t-multimedia-utils"},
    {"libnvargus", "nvidia-l4t-camera"},
    {"libcudart.", "cuda-cudart-@"},
    {"libcublas", "libcublas-@"},
    {"libcufft", "libcufft-@"},
    {"libcurand.", "libcurand-@"},
    {"libcusolver", "libcusolver-@"},
    {"libcusparse.", "libcusparse-@"},
    {"libcufile.", "libcufile-@"},
    {"libcudla.", "libcudla-@"},
    {"libnpp", "libnpp-@"},
    {"libnvrtc", "cuda-nvrtc-@"},
    {"libcupti.", "cuda-cupti-@"},
    {"libnvToolsExt.", "cuda-nvtx-@"},
    {"libcudnn", "nvidia-cudnn"},
    {"libnvinfer", "nvidia-tensorrt"},
    {"libnvonnxparser.", "nvidia-tensorrt"},
    {"libopenblas.", "libopenblas-dev"},
    {"libmpi", "libopenmpi-dev"},
    {"libomp.", "libomp-dev"},
};

char *rules_package_of(const char *library, struct version toolkit) {
    for (size_t i = 0; i < COUNT(packages); i++)
        if (after_prefix(library, packages[i][0]))
            return SWAPPED(packages[i][1], "@", toolkit.parts ? PATH("%d-%d", toolkit.major, toolkit.minor) : "X-Y");
    return NULL;
}

void rules_library(const struct facts *facts, const struct library_facts *library, struct findings *findings) {
    const char *id = "program.libraries";
    AUTO_FREE char *package =
        rules_package_of(library->name, facts->cuda.chosen ? facts->cuda.chosen->version : facts->cuda.driver);
    if (library->found && !library->empty) {
        findings_add(findings, id, STATE_PASS, "The loader finds %s", library->path);
        return;
    }
    struct finding *finding = findings_add(findings, id, STATE_FAIL, "%s is %s", library->name,
                                           library->empty  ? "an empty file"
                                           : library->path ? "not on the loader's path"
                                                           : "not installed");
    if (library->path)
        strv_format(&finding->evidence, "Found %s", library->path);
    STRV_FOREACH(other, library->others)
        strv_format(&finding->evidence, "Another version is %s", *other);
    if (library->path && !library->empty) {
        advise_listing(finding, library->path, "more-libraries");
    } else if (library->others.count) {
        finding_advise(finding,
                       "The program was built for another release. Build it here, or get its build for this JetPack.");
    } else if (facts->board.container && (library->empty || after_prefix(package, "nvidia-l4t-"))) {
        finding_advise(finding, "A container gets it from the board%s%s.", package ? ", which needs the package " : "",
                       package ? package : "");
        advise_runtime(facts, finding);
    } else if (package) {
        advise_install(facts, finding, PATH("%s%s", library->empty ? "--reinstall " : "", package), "");
    } else {
        finding_advise(finding,
                       "Install the package that has it, or send your own with 'jetson-debug run --send FILE'.");
    }
}
