#include "base/buffer.h"
#include "rules/rules.h"

void rules_identity(const struct facts *facts, struct findings *findings) {
    const struct board_facts *board = &facts->board;
    AUTO_BUFFER struct buffer name = {0};
    buffer_format(&name, "%s (%s)", board->model ? board->model : "Jetson", board->soc ? board->soc : "SoC unknown");
    buffer_format(&name, ", L4T %s", FULL_VERSION(board->l4t));
    if (board->jetpack)
        buffer_format(&name, ", JetPack %s", board->jetpack);

    struct finding *finding = NULL;
    if (board->garbled.count) {
        finding = findings_add(findings, "board.identity", STATE_UNKNOWN, "A file that names the board is unreadable");
        strv_extend(&finding->evidence, board->garbled.items);
    } else if (!board_is_jetson(board)) {
        finding = findings_add(findings, "board.identity", STATE_WARN, "This machine is no Jetson");
        strv_add(&finding->evidence,
                 "No Tegra SoC in the device tree or /etc/nv_boot_control.conf, and no L4T release");
    } else {
        bool known = board->sm && board->driver.parts;
        finding = findings_add(findings, "board.identity", known ? STATE_PASS : STATE_WARN, "%s%s", name.data,
                               known       ? ""
                               : board->sm ? ": a release that we do not know"
                                           : ": a SoC that we do not know");
        if (board->sm)
            strv_format(&finding->evidence, "Compute capability %d.%d", board->sm / 10, board->sm % 10);
    }
    if (board->container && !facts->container)
        strv_add(&finding->evidence, "This is a container");
    if (finding->state != STATE_PASS && facts->gpu.layout != GPU_NONE) {
        finding_advise(finding, "The other checks go by what the machine has. A trial settles the rest.");
        strv_add(&finding->commands, "jetson-debug check --prove");
    }
}

void rules_board(const struct facts *facts, struct findings *findings) {
    rules_identity(facts, findings);
    rules_container(facts, findings);
    rules_gpu(facts, findings);
    rules_display(facts, findings);
    rules_cuda(facts, findings);
    rules_debugger(facts, findings);
    rules_system(facts, findings);
    rules_blame_board(facts, findings);
    rules_tools(facts, findings);
}
