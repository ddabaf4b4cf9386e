#include "base/config.h"
#include "base/saved.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CONFIG struct config config = {0};
    AUTO_FREE char *text = saved_decode((const char *)data, size);
    AUTO_FREE char *fault = config_parse(&config, text ? text : "");
    require(fault || (config.listen_port >= 1024 && config.listen_port <= 65535 && config.link_timeout > 0));
    return 0;
}
