# shellcheck shell=bash
# Completion for jetson-debug. Commands and options are read from --help, so they cannot fall out of step.

_jetson_debug() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[1]} words
    if [ "$COMP_CWORD" = 1 ]; then
        words="--help --version $("$1" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')"
    elif [[ $current == -* ]]; then
        words=$("$1" "$command" --help 2>/dev/null | sed -n 's/^  \(--[a-z-]*\) .*/\1/p')
    else
        case $previous in
        --board | status | unpair) words=$("$1" boards --json 2>/dev/null | sed -n 's/^ *"name": "\(.*\)",$/\1/p') ;;
        --user | create) words=$(compgen -u | grep -x '[[:alnum:]_.-]*') ;;
        --privilege) words="auto user root" ;;
        --tool) words="memcheck racecheck initcheck synccheck ncu nsys nvprof" ;;
        files) words="send fetch clear" ;;
        token) words="create list revoke" ;;
        ide) words="vscode gdbinit" ;;
        cache) words="path clear" ;;
        *) return ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _jetson_debug jetson-debug
